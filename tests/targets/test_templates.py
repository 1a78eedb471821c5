import json

import pytest
from click.testing import CliRunner

from quadgen import Quad, QuadgenError, Review, Span
from quadgen.cli import main
from quadgen.quads import Schema
from quadgen.targets.format import TargetFormat
from quadgen.targets.grammar import Grammar
from quadgen.targets.sentences import labelled_sentences
from quadgen.targets.template import Template, Verdict

TEXT = "Rude, but the pasta is delicious"
PASTA = {"aspect": "pasta", "category": "FOOD#QUALITY", "opinion": "delicious", "sentiment": "positive"}
RUDE = {"aspect": None, "category": "SERVICE#GENERAL", "opinion": "Rude", "sentiment": "negative"}


def targets(tmp_path, template, quads, *flags):
    path = tmp_path / "labels.jsonl"
    path.write_text(json.dumps({"text": TEXT, "quads": quads}))
    result = CliRunner().invoke(main, ["targets", str(path), "--template", str(template), *flags])
    assert result.exit_code == 0, result.output
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert {line["input"] for line in lines} == {"Rude , but the pasta is delicious"}
    return [line["target"] for line in lines]


@pytest.mark.parametrize(
    ("template", "expected"),
    {
        "paraphrase": [
            "food quality is great because pasta is delicious [SSEP] "
            "service general is bad because it is Rude"
        ],
        "nat": [
            "the service | THE it IS Rude | negative [SSEP] "
            "the food quality | THE pasta IS delicious | positive"
        ],
        "tree": [
            "( root ( quad ( aspect ( food quality , pasta ) ) , ( opinion ( positive , delicious ) ) ) , "
            "( quad ( aspect ( service general , null ) ) , ( opinion ( negative , Rude ) ) ) )"
        ],
        "marker": [
            "[AT] pasta [OT] delicious [AC] food quality [SP] great [SSEP] "
            "[AT] it [OT] Rude [AC] service general [SP] bad"
        ],
        "path": [
            "food quality | pasta | delicious | positive | true",
            "service general | NULL | Rude | negative | true",
        ],
    }.items(),
)
def test_published_formats(tmp_path, template, expected):
    assert targets(tmp_path, template, [PASTA, RUDE]) == expected


def test_no_opinion_triplets_and_orders(tmp_path):
    triplet = {name: value for name, value in PASTA.items() if name != "category"}
    assert targets(tmp_path, "tree", []) == ["( root )"]
    assert targets(tmp_path, "paraphrase", [triplet]) == ["great because pasta is delicious"]
    assert targets(tmp_path, "marker", [triplet], "--orders", "soa") == [
        "[SP] great [OT] delicious [AT] pasta"
    ]


def test_a_users_own_template(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(
        'pattern = "{aspect}: {opinion} ({sentiment}, {category})"\nseparator = ";"\n'
        'categories = { "food quality" = "taste" }'
    )
    assert targets(tmp_path, path, [PASTA]) == ["pasta : delicious ( positive , taste )"]


@pytest.mark.parametrize(
    ("declared", "cause"),
    [
        ('pattern = "{target} is {opinion}"\nseparator = ";"', "slots must be among"),
        ('pattern = "{aspect} is {opinion}"', "give a separator"),
        ('pattern = "{aspect}"\nseperator = ";"', "seperator: no such setting"),
        ("pattern = {aspect}", "not TOML"),
    ],
)
def test_a_bad_template_names_its_fault(tmp_path, declared, cause):
    (tmp_path / "bad.toml").write_text(declared)
    with pytest.raises(QuadgenError, match=cause):
        Template.load(tmp_path / "bad.toml")


def test_wordings_stay_one_to_one(t5_tokenizer):
    schema = Schema(
        categories=("service", "service general", "价格", "服务"), sentiments=("great", "positive")
    )
    nat = TargetFormat.fit(Template.load("nat"), schema, spell=t5_tokenizer.words)
    assert list(nat.categories.values()) == ["the service", "the service 2", "the 价格", "the 服务 2"]
    assert TargetFormat.fit(Template.load("paraphrase"), schema).sentiments == {
        "great": "great",
        "positive": "great 2",
    }


def pieces(*quads, whole=False):
    review = Review(
        "Nice soup. We waited. Far too long. Bye.", list(quads), whole=whole, origin="a.csv, line 7"
    )
    return [(" ".join(piece.view.words), len(piece.quads)) for piece in labelled_sentences([review])]


def test_reviews_are_split_where_no_quad_straddles():
    soup, wait = Quad(Span("soup"), "c", Span("Nice"), "s"), Quad(Span("waited"), "c", Span("too long"), "s")
    assert pieces(soup, wait) == [("Nice soup .", 1), ("We waited . Far too long .", 1), ("Bye .", 0)]
    assert len(pieces(soup, Quad(None, "c", None, "s"))) == len(pieces(soup, whole=True)) == 1


@pytest.mark.parametrize(("opinion", "seen"), [("Good", ["Good", "soup"]), ("😍", ["Good", "soup", "😍"])])
def test_emoji_are_seen_only_if_the_labels_use_them(opinion, seen):
    [sentence] = labelled_sentences([Review("Good soup 😍", [Quad(Span("soup"), "c", Span(opinion), "s")])])
    assert sentence.view.words == seen
    assert sentence.view.span(sentence.quads[0].opinion).text == opinion


def test_a_span_not_in_the_text_is_shown_and_teaches_no_silence(caplog):
    assert pieces(Quad(Span("soup"), "c", None, "s"), Quad(Span("queue"), "c", None, "s")) == [
        ("Nice soup .", 1)
    ]
    assert "Left out 1 quads" in caplog.text
    assert "a.csv, line 7: 'queue'" in caplog.text


def test_verdicts_part_at_their_first_different_token():
    def grammar(keep, drop):
        template = Template.load("path").model_copy(update={"verdict": Verdict(keep=keep, drop=drop)})
        form = TargetFormat.fit(template, Schema(categories=("food",), sentiments=("positive",)))
        return Grammar(form, str.lower, "$")

    assert grammar("is so", "is not").verdict_tokens == ("s", "n")
    assert grammar("so", "so not").verdict_tokens == ("$", "n")
    with pytest.raises(QuadgenError, match="read alike"):
        grammar("so", "SO")
