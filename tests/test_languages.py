import pytest

from quadgen.formats import read_labelled
from quadgen.languages import is_foreign, main_languages
from tests import tiny


@pytest.mark.parametrize(
    "text",
    ["El camarero fue muy grosero.", "Le repas était immangeable.", "Kamarnya kotor dan bau."],
)
def test_another_language_is_foreign_unless_the_model_recorded_none(text):
    assert is_foreign(text, ["en"])
    assert not is_foreign(text, [])


@pytest.mark.parametrize(
    "text", ["Awesome", "ok", "this app sux", "batery is terible", "Crème brûlée was divine"]
)
def test_short_or_misspelled_english_is_not(text):
    assert not is_foreign(text, ["en"])


def test_the_sample_is_english():
    assert main_languages(review.text for review in read_labelled(tiny.TRAIN)) == ("en",)


def test_a_model_of_gerest_reads_german_and_not_french(shared_data):
    languages = main_languages(review.text for review in read_labelled(shared_data / "gerest" / "train.txt"))
    assert languages == ("de",)
    assert not is_foreign("Die Sitze waren unbequem.", languages)
    assert is_foreign("La chambre était sale et bruyante.", languages)
