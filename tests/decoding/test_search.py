import math

import pytest
import torch

from quadgen.decoding.search import Job, search
from quadgen.quads import Schema
from quadgen.t5.inference import T5
from quadgen.t5.weights import Weights
from quadgen.targets.format import TargetFormat
from quadgen.targets.grammar import Grammar
from quadgen.targets.template import Template
from tests import tiny

MODEL, SPELLER = tiny.model(), tiny.word_tokenizer()
OWN = T5(Weights.of(MODEL), "fp32", torch.device("cpu"))


def job(words):
    template = Template(name="pairs", pattern="{aspect} is {sentiment}", separator="and")
    form = TargetFormat.fit(template, Schema(("aspect", "sentiment"), (), ("good", "bad")))
    state = Grammar(form, SPELLER.word, SPELLER.end).start(words)
    return Job(SPELLER.sequence(words), state._replace(max_quads=2))


@torch.no_grad()
def choices(source, state, tokens):
    """By transformers, with no cache."""
    logits = MODEL(input_ids=torch.tensor([source]), decoder_input_ids=torch.tensor([[0, *tokens]])).logits
    return dict(zip(state.legal(), logits[0, -1, state.legal()].log_softmax(dim=0).tolist(), strict=True))


def every_target(source, state, tokens=(), log_prob=0.0):
    if state.quads is not None:
        return [(log_prob, state.quads)]
    options = choices(source, state, tokens) if len(state.legal()) > 1 else {state.legal()[0]: 0.0}
    return [
        target
        for token, step in options.items()
        for target in every_target(source, state.after(token), (*tokens, token), log_prob + step)
    ]


def test_a_wide_beam_is_exhaustive_search():
    source, state = job(["the", "soup"])
    expected = sorted(every_target(source, state), key=lambda target: -target[0])
    [(_, found)] = search(OWN, [Job(source, state)], beams=100, negligible=0)
    assert len(found) == 1 + 8 + 8 * 8
    assert [hypothesis.state.quads for hypothesis in found] == [quads for _, quads in expected]
    assert [hypothesis.log_prob for hypothesis in found] == pytest.approx([p for p, _ in expected], abs=1e-4)
    assert sum(math.exp(hypothesis.log_prob) for hypothesis in found) == pytest.approx(1, abs=1e-4)


def test_one_beam_is_greedy():
    source, state = job(["the", "soup", "was", "cold"])
    [(_, [found])] = search(OWN, [Job(source, state)])
    tokens = []
    while state.quads is None:
        options = choices(source, state, tokens)
        tokens.append(max(options, key=options.get))
        state = state.after(tokens[-1])
    assert (found.state.quads, found.state.length) == (state.quads, len(tokens))


def test_sentences_that_take_over_freed_slots_get_the_same_result():
    jobs = [job(["soup", str(number), "was", "cold"][: 2 + number % 3]) for number in range(400)]
    together = dict(search(OWN, jobs, beams=2))
    assert sorted(together) == list(range(400))
    for number in (0, 200, 399):
        [(_, alone)] = search(OWN, [jobs[number]], beams=2)
        assert [h.log_prob for h in together[number]] == pytest.approx([h.log_prob for h in alone], abs=1e-4)
