import json

import pytest
import torch
from click.testing import CliRunner

from quadgen import Extractor, Quad, Review, Span
from quadgen.cli import main
from quadgen.formats import read_labelled, write_reviews
from quadgen.models.options import category_list, with_other
from quadgen.topics import encoder
from quadgen.topics.categories import categorize, excerpt, passage
from quadgen.topics.encoder import Passage
from tests import tiny

TEXT = "It came in May. The bass is muddy, and pairing took an hour. Far too expensive."
QUADS = [
    Quad(Span("bass"), "old", Span("muddy"), "negative"),
    Quad(Span("pairing"), "old", Span("took an hour"), "negative"),
    Quad(None, "old", Span("too expensive"), "negative"),
]


@pytest.fixture(scope="module", autouse=True)
def model(phrase_encoder):
    return phrase_encoder


def names(quads, categories):
    [review] = categorize([Review(TEXT, quads)], with_other(category_list(categories)))
    return [quad.category for quad in review.quads]


def test_the_pretrained_encoder_equals_that_of_transformers():
    import transformers

    texts = ["wifi", "The soup that we ordered was cold."]
    tokens = transformers.AutoTokenizer.from_pretrained(encoder.BASE)
    bert = transformers.AutoModel.from_pretrained(encoder.BASE)
    theirs = [bert(**tokens(text, return_tensors="pt")).last_hidden_state[0].mean(dim=0) for text in texts]
    ours = encoder.PhraseEncoder(lambda _, weight: lambda x: x @ weight.T).encode(texts)
    torch.testing.assert_close(ours, torch.nn.functional.normalize(torch.stack(theirs)), atol=1e-5, rtol=0)


def test_a_vector_does_not_depend_on_its_neighbours(model):
    together = model.encode(["Cold soup", TEXT, "half an emoji \ud83d", "word " * 1000, ""])
    assert float(together[0] @ model.encode(["Cold soup"])[0]) > 0.999


def test_two_opinions_of_one_sentence_get_their_own_names():
    assert names(QUADS, ["sound quality", "set-up: connecting it", "Price"]) == [
        "sound quality",
        "set-up",
        "Price",
    ]


def test_what_fits_no_name_is_other():
    assert names(QUADS, ["parking", "sound quality"]) == ["sound quality", "other", "other"]


def test_quads_that_differed_only_in_category_become_one():
    assert names([QUADS[0], Quad(Span("bass"), "older", Span("muddy"), "negative")], ["sound"]) == ["sound"]


def test_a_quad_without_evidence_is_found_in_its_sentence():
    assert passage(QUADS[2], TEXT) == Passage("Far too expensive.", (Span("too expensive", 4, 17),))


def test_only_the_words_near_a_quad_are_read():
    text = "It came in May, and sadly the bass is muddy, as my old one was too."
    spans = (Span("bass", 10, 14), Span("muddy", 18, 23))
    assert excerpt(passage(QUADS[0], text)) == Passage("sadly the bass is muddy, as", spans)
    assert excerpt(Passage(text)) == Passage(text)


def test_a_trained_model_takes_a_list_too(tiny_model):
    reviews = Extractor.from_pretrained(tiny_model).predict(
        read_labelled(tiny.TRAIN), categories=["meals", "staff"]
    )
    found = {quad.category for review in reviews for quad in review.quads}
    assert {"meals", "staff"} <= found <= {"meals", "staff", "other"}


def test_the_command_keeps_every_record_and_all_but_the_category(tmp_path):
    reviews = [
        Review(TEXT, QUADS[:1], fields={"id": "007"}),
        Review("汤", skipped="script"),
        Review("Hm.", []),
    ]
    write_reviews(reviews, tmp_path / "quads.csv")
    (tmp_path / "list.txt").write_text("sound\ndelivery\n")
    arguments = ["categorize", str(tmp_path / "quads.csv"), "--categories", str(tmp_path / "list.txt")]
    first, skipped, silent = map(json.loads, CliRunner().invoke(main, arguments).stdout.splitlines())
    assert [(q["aspect"]["text"], q["category"]) for q in first["quads"]] == [("bass", "sound")]
    assert (first["fields"]["id"], skipped["skipped"], silent["quads"]) == ("007", "script", [])
    assert "also an input" in CliRunner().invoke(main, [*arguments, "-o", arguments[1]]).stderr
