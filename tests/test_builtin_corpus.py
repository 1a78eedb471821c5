from quadgen.formats import read_labelled
from quadgen.quads import Review
from recipes.builtin import corpus


def test_removal_ignores_case_spacing_and_punctuation():
    reviews = [Review("The fish wasn't fresh!"), Review("The fish was fresh.")]
    assert corpus.without(reviews, [Review("the fish was n ' t fresh .")]) == reviews[1:]


def test_no_scored_sentence_is_trained_on(shared_data, monkeypatch):
    monkeypatch.setenv("QUADGEN_DATA", str(shared_data))
    files = [f for family in ("asqp", "acos", "memd") for f in (shared_data / family).glob("*/*")]
    scored = [review for file in files if file.stem in ("dev", "test") for review in read_labelled(file)]
    scored += corpus.semeval_no_opinion(shared_data / "semeval16", "test")
    keys = {corpus.letters(review.text) for review in scored}
    trained = {corpus.letters(review.text) for review in corpus.training_data(shared_data / "semeval16")}
    assert len(trained) > 12_000
    assert not trained & keys
    assert keys & {corpus.letters(review.text) for review in corpus.memd("laptop", "train")}
