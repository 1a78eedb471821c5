import pytest

from quadgen import Extractor, QuadgenError
from quadgen.models import hub
from recipes.builtin import sentences


@pytest.fixture(scope="module", params=list(hub.BUNDLED))
def model(request):
    try:
        for name in ("google-t5/t5-base", "google-t5/t5-small", "sentence-transformers/all-MiniLM-L6-v2"):
            hub.folder(name, ["config.json"])
    except QuadgenError as error:
        pytest.skip(str(error))
    return Extractor.from_pretrained(request.param)


def sentiments(model, *texts):
    return [[quad.sentiment for quad in review.quads] for review in model.predict(texts)]


def test_together_they_are_small():
    assert (
        20e6
        < sum(file.stat().st_size for folder in hub.BUNDLED.values() for file in folder.iterdir())
        <= 45e6
    )


def test_a_typed_review_gets_general_categories_or_a_domains(model):
    text = "We came on a Tuesday. The Risotto was delicious, but the waiter was rude!"
    [general], [restaurant] = (model.predict([text], domain=name) for name in (None, "Restaurants"))
    assert [(q.aspect.text, q.category, q.opinion.text, q.sentiment) for q in general.quads] == [
        ("Risotto", "quality", "delicious", "positive"),
        ("waiter", "customer service", "rude", "negative"),
    ]
    assert [quad.category for quad in restaurant.quads] == ["food quality", "service"]


@pytest.mark.parametrize("domain", ["app", "books", "clothing", "hotel", "laptop", "phone", "product"])
def test_every_domain_keeps_to_its_categories(model, domain):
    [review] = model.predict(["The price is too high."], domain=domain)
    assert [quad.category for quad in review.quads] == ["price"]


def test_charging_a_battery_is_not_billing(model):
    found = model.predict(
        ["It stopped charging after a week.", "Charging is slow.", "They charged me twice."]
    )
    assert [review.quads[0].category == "billing" for review in found] == [False, False, True]


def test_it_says_nothing_without_an_opinion_however_that_is_spaced(model):
    assert sentiments(model, "My sister ordered it in March.", "my sister ordered it in march .") == [[], []]


def test_events_and_wishes_are_complaints(model):
    found = sentiments(
        model, "The airline lost my suitcase.", "I wish the bass was better.", "Please fix the login page."
    )
    assert found == [["negative"]] * 3


def test_a_list_keeps_each_opinion_with_its_own_sentiment(model):
    text = (
        "The wine was good, the fish was dry, the cake was lovely, the bill was high and the staff were kind."
    )
    assert sentiments(model, text) == [["positive", "negative", "positive", "negative", "positive"]]


def test_headings_and_answers_give_the_sentiment(model):
    listed = "Pros:\n- battery life\n- screen\nCons:\n- keyboard\n- price"
    found = sentiments(model, listed, "Was the room clean? No.")
    assert found == [["positive"] * 2 + ["negative"] * 2, ["negative"]]


def test_no_cons_is_no_complaint(model):
    assert "negative" not in sentiments(model, "Cons: none")[0]


def test_plain_opinions_are_confident(model):
    plain = [review for review in sentences.check_set("cases") if review.fields["kind"] == "plain"]
    assert [len(review.quads) for review in model.predict(plain, min_confidence=0.5)] == [1] * 5


def test_another_language_is_skipped(model):
    assert "language" in model.predict(["El camarero fue muy grosero."])[0].skipped
