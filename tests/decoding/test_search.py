import math

import pytest
import torch

from quadgen.decoding.search import beam_search, greedy_search, path_search, run_searches
from quadgen.quads import Schema
from quadgen.t5.inference import T5
from quadgen.t5.weights import Weights
from quadgen.targets.format import TargetFormat
from quadgen.targets.grammar import Grammar, Limits
from quadgen.targets.template import Template
from tests import tiny
from tests.t5.oracle import talkative_model

MODEL, TOKENIZER = talkative_model(), tiny.word_tokenizer()
ENGINE = T5(Weights.of(MODEL), "fp32", torch.device("cpu"))


def sentence(words, pattern="{aspect} is {sentiment}", max_tokens=5, **template):
    """With two words, a quad has three or four tokens, so the default limit allows two quads."""
    template = Template(name="pairs", pattern=pattern, **template or {"separator": "and"})
    target_format = TargetFormat.fit(template, Schema(("aspect", "sentiment"), (), ("good", "bad")))
    state = Grammar(target_format, TOKENIZER.word, TOKENIZER.end).start(words)
    return TOKENIZER.sequence(words), state._replace(limits=Limits(99, max_tokens))


def searched(search, source, state, **options):
    [(_, n_bests)] = run_searches(ENGINE, [source], lambda _, past: search(state, past, 0, **options), 1)
    return n_bests


@torch.no_grad()
def choices(source, state, tokens):
    """By transformers, with no cache."""
    if len(state.legal()) == 1:
        return {state.legal()[0]: 0.0}
    logits = MODEL(input_ids=torch.tensor([source]), decoder_input_ids=torch.tensor([[0, *tokens]])).logits
    return dict(zip(state.legal(), logits[0, -1, state.legal()].log_softmax(dim=0).tolist(), strict=True))


def every_target(source, state, tokens=(), log_prob=0.0):
    if state.quads is not None:
        return [(math.exp(log_prob), state.quads)]
    return [
        target
        for token, step in choices(source, state, tokens).items()
        for target in every_target(source, state.after(token), (*tokens, token), log_prob + step)
    ]


def test_a_wide_search_for_paths_is_exhaustive():
    source, state = sentence(["the", "soup"], verdict={"keep": "good", "drop": "bad"})
    expected = sorted(every_target(source, state), key=lambda target: -target[0])
    [found] = searched(path_search, source, state, beams=100)
    assert len(found) == 1 + 8 * 2
    assert [hypothesis.quads for hypothesis in found] == [quads for _, quads in expected]
    assert [math.exp(h.log_prob) for h in found] == pytest.approx([p for p, _ in expected], rel=1e-3)


@pytest.mark.parametrize("pattern", ["{aspect} is {sentiment}", "{sentiment} is {aspect}"])
def test_a_wide_beam_gives_every_next_quad_its_probability_given_those_before(pattern):
    source, state = sentence(["the", "soup"], pattern)
    targets = every_target(source, state)
    n_bests = searched(beam_search, source, state, beams=100, negligible=0)
    assert [len(n_best) for n_best in n_bests] == [1 + 8, 1 + 8]
    before = ()
    for count, n_best in enumerate(n_bests, 1):
        given = sum(p for p, quads in targets if quads[: count - 1] == before)
        expected = [sum(p for p, quads in targets if quads[:count] == h.quads) / given for h in n_best]
        assert [math.exp(h.log_prob) for h in n_best] == pytest.approx(expected, rel=1e-3)
        assert expected[0] == max(p for p, h in zip(expected, n_best, strict=True) if len(h.quads) == count)
        before = n_best[0].quads


def test_greedy_takes_the_likeliest_token_and_so_does_one_beam():
    source, start = sentence(["the", "soup", "was", "cold"], max_tokens=12)
    state, tokens = start, []
    while state.quads is None:
        options = choices(source, state, tokens)
        tokens.append(max(options, key=options.get))
        state = state.after(tokens[-1])
    assert len(state.quads) > 1
    assert searched(greedy_search, source, start)[0][0].quads == state.quads
    assert searched(beam_search, source, start, beams=1)[-1][0].quads == state.quads
