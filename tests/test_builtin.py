import pytest

from quadgen import Extractor, QuadgenError
from quadgen.models.hub import BUILT_IN_FOLDER, folder


@pytest.fixture(scope="module")
def builtin():
    try:
        folder("google-t5/t5-base", ["config.json"])
    except QuadgenError as error:
        pytest.skip(str(error))
    return Extractor.from_pretrained()


def test_it_is_small():
    assert 1e6 < sum(file.stat().st_size for file in BUILT_IN_FOLDER.iterdir()) <= 15e6


def test_it_finds_quads_in_a_typed_review(builtin):
    [review] = builtin.predict(["We came on a Tuesday. The Risotto was delicious, but the waiter was rude!"])
    assert [(q.aspect.text, q.category, q.opinion.text, q.sentiment) for q in review.quads] == [
        ("Risotto", "food quality", "delicious", "positive"),
        ("waiter", "service", "rude", "negative"),
    ]


@pytest.mark.parametrize("text", ["My sister ordered it in March.", "my sister ordered it in march ."])
def test_it_says_nothing_without_an_opinion_however_that_is_spaced(builtin, text):
    assert builtin.predict([text])[0].quads == []


def test_a_domain_narrows_the_categories(builtin):
    [anywhere], [hotel] = (builtin.predict(["The plot is dull."], domain=name) for name in (None, "hotel"))
    assert [quad.category for quad in anywhere.quads] == ["plot"]
    assert hotel.quads[0].category in builtin.settings.domains["hotel"]
