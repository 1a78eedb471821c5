import math

import pytest

from quadgen.models import generative
from quadgen.models.generative import Decoder
from quadgen.quads import ELEMENTS, Schema
from quadgen.t5.inference import T5
from quadgen.t5.weights import Weights
from quadgen.targets.format import TargetFormat
from quadgen.targets.sentences import IndexedQuad, Sentence
from quadgen.targets.template import Template
from quadgen.text import View
from tests import tiny
from tests.t5.oracle import CPU, ENGINES, talkative_model

TOKENIZER = tiny.word_tokenizer()
SCHEMA = Schema(ELEMENTS, ("food", "service", "price"), ("positive", "negative"))
FIVE = View.of("soup cold , bread warm , wine good , staff rude , room small")
QUADS = [IndexedQuad((i, i + 1), "food", (i + 1, i + 2), "positive") for i in range(0, 15, 3)]


class Scripted:
    """An engine that writes each of these targets with its probability, and hardly any other."""

    start_token, batch_rows, batch_tokens = 0, 8, 1000

    def __init__(self, target_format, view, targets):
        self._targets = [
            (p, TOKENIZER.sequence(target_format.write(Sentence(view, quads), target_format.orders[0])[0]))
            for p, quads in targets
        ]

    def encode(self, sources):
        return [[] for _ in sources]

    def step(self, rows):
        outputs = []
        for past, tokens, legal in rows:
            written = (past + tokens)[1:]
            following = [(p, t[len(written)]) for p, t in self._targets if t[: len(written)] == written]
            weights = [sum(p for p, token in following if token == each) + 1e-9 for each in legal]
            outputs.append((past + tokens, [math.log(weight / sum(weights)) for weight in weights]))
        return outputs

    def release(self, past):
        pass


def decoded(template, targets, beams, min_share, view=FIVE):
    target_format = TargetFormat.fit(
        Template.load(template) if isinstance(template, str) else template, SCHEMA
    )
    engine = Scripted(target_format, view, targets)
    return Decoder(engine, target_format, TOKENIZER).decode([view.words], beams, [min_share])[0][0]


def doubtful(quads, stop=0.2):
    """Every target of a model that is unsure of each category, and may stop after each quad."""
    labelled = [
        (p, [quads[0]._replace(category=c)])
        for p, c in zip((0.4, 0.35, 0.25), SCHEMA.categories, strict=True)
    ]
    rest = (
        [(stop, [])] + [((1 - stop) * p, more) for p, more in doubtful(quads[1:])] if quads[1:] else [(1, [])]
    )
    return [(p * q, first + more) for p, first in labelled for q, more in rest]


@pytest.mark.parametrize("template", ["compact", "paraphrase", "marker", "nat", "tree"])
@pytest.mark.parametrize(("beams", "min_share"), [(1, None), (2, None), (4, 0.5), (4, 0.9)])
def test_doubt_about_earlier_quads_does_not_end_a_target(template, beams, min_share):
    targets = doubtful(QUADS)
    assert len(max(targets, key=lambda target: target[0])[1]) == 1  # the likeliest whole target has one quad
    assert list(decoded(template, targets, beams, min_share)) == QUADS


def test_a_quads_score_does_not_fall_with_its_place():
    assert list(decoded("compact", doubtful(QUADS), 4, 0.5).values()) == pytest.approx([0.4, *[0.32] * 4])


def test_beams_find_a_likelier_quad_than_greedy():
    split = [(0.2, [QUADS[0]._replace(category=category), QUADS[2]]) for category in SCHEMA.categories]
    targets = [*split, (0.4, QUADS[1:3])]
    assert list(decoded("compact", targets, 1, None)) == [QUADS[0], QUADS[2]]
    assert list(decoded("compact", targets, 4, None)) == QUADS[1:3]


@pytest.mark.parametrize("min_share", [None, 0.5])
@pytest.mark.parametrize(("silence", "quads"), [(0.45, []), (0.36, QUADS)])
def test_no_opinion_needs_a_large_share_of_the_first_quads_beams(silence, quads, min_share):
    targets = [(silence, []), *(((1 - silence) * p, some) for p, some in doubtful(QUADS))]
    assert list(decoded("compact", targets, 4, min_share)) == quads


@pytest.mark.parametrize("min_share", [None, 0.5])
@pytest.mark.parametrize(
    ("template", "quads"),
    [
        # The separator may also continue a span, and so may the suffix.
        ({"separator": ","}, [QUADS[0]._replace(opinion=(1, 5)), *QUADS[2:]]),
        ({"separator": "+", "suffix": ","}, [QUADS[0], QUADS[1]._replace(opinion=(4, 8))]),
        # The separator and the suffix begin alike.
        ({"separator": ") (", "suffix": ")"}, QUADS),
    ],
)
def test_beams_follow_a_template_whose_quads_end_ambiguously(template, quads, min_share):
    template = Template(name="odd", pattern="{category} {sentiment} {aspect} is {opinion}", **template)
    assert list(decoded(template, [(1, quads)], 4, min_share)) == quads


@pytest.mark.parametrize("beams", [1, 4])
def test_a_target_past_the_limit_stops_between_quads_with_a_warning(monkeypatch, caplog, beams):
    assert list(decoded("compact", [(1, QUADS)], beams, None)) == QUADS and not caplog.messages
    monkeypatch.setattr(generative, "MAX_TARGET_TOKENS", 1)
    assert list(decoded("compact", [(1, QUADS)], beams, None)) == QUADS[:1]
    assert "Stopped at the limit, after 1 quads, in: soup cold" in caplog.text


@pytest.mark.parametrize(("device", "attention"), ENGINES[1:])
@pytest.mark.parametrize(("template", "beams"), [("compact", 1), ("paraphrase", 3), ("path", 3)])
def test_the_dense_engine_gives_the_ragged_ones_quads(template, beams, device, attention):
    weights, target_format = Weights.of(talkative_model()), TargetFormat.fit(Template.load(template), SCHEMA)
    sentences = [FIVE.words[first:stop] for first, stop in [(0, 8), (3, 5), (9, 14), (1, 2), (6, 11)]]
    [ragged], [dense] = (
        Decoder(engine, target_format, TOKENIZER).decode(sentences, beams, [0.1])
        for engine in (T5(weights, "fp32", CPU), T5(weights, "fp32", device, attention))
    )
    assert all(ragged)
    assert dense == [pytest.approx(quads, abs=1e-4) for quads in ragged]


@pytest.mark.parametrize("template", ["compact", "tree"])
def test_a_judge_is_asked_about_every_beam_after_one_encoding(template):
    target_format = TargetFormat.fit(Template.load(template), SCHEMA, judged=True)
    likelier, right = QUADS[0], QUADS[0]._replace(category="price")
    engine = Scripted(target_format, FIVE, [(0.6, [likelier]), (0.4, [right])])
    keep, drop = (TOKENIZER.word(word)[1] for word in ("true", "false"))
    for quad, chance in ((likelier, 0.1), (right, 0.9)):
        question = TOKENIZER.words(target_format.question(quad, FIVE.words))
        engine._targets += [(chance, [*question, keep]), (1 - chance, [*question, drop])]
    encode, encoded = engine.encode, []
    engine.encode = lambda sources: encoded.extend(sources) or encode(sources)
    [[found]] = Decoder(engine, target_format, TOKENIZER).decode([FIVE.words], 4, [0.5])
    odds = 9**target_format.judge.weight
    assert found == pytest.approx({right: 0.4 * odds / (0.4 * odds + 0.6 / odds)})
    assert len(encoded) == 1
