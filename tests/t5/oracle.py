"""Sentences to feed an engine, and what transformers gives for them."""

import pytest
import torch

from quadgen.t5.attention import Dense, Ragged
from quadgen.t5.engine import Row
from tests import tiny

CPU = torch.device("cpu")
_GPUS = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
ENGINES = [
    pytest.param(CPU, Ragged, id="ragged"),
    pytest.param(CPU, Dense, id="dense"),
    *(
        pytest.param(
            torch.device(name), Dense, id=name, marks=pytest.mark.skipif(not present, reason="no GPU")
        )
        for name, present in _GPUS.items()
    ),
]
VOCABULARY = list(range(100))


def _tokens(count, seed):
    return torch.randint(3, 100, (count,), generator=torch.Generator().manual_seed(seed)).tolist()


# The last pair reaches past T5's greatest relative distance, and makes the cache grow while it is in use.
SOURCES = [_tokens(5, 0), _tokens(23, 1), _tokens(330, 2)]
TARGETS = [[0, *_tokens(count, count)] for count in (3, 17, 200)]


@torch.no_grad()
def talkative_model():
    """A random model that would rather not say "none" or end, as other random ones do at once."""
    model, tokenizer = tiny.model("flan"), tiny.word_tokenizer()
    model.shared.weight[:, 0] = 8  # so that every state has a large first entry, which acts as a bias
    model.lm_head.weight[:, 0] = 0
    model.lm_head.weight[[*tokenizer.word("none"), tokenizer.end], 0] = -1
    return model


def stepped(engine, sources=SOURCES, targets=TARGETS):
    """Feed the rows at different rates, and give the log-probabilities after each one's last token."""
    pasts, waiting, last = engine.encode(sources), list(targets), {}
    while live := [i for i, tokens in enumerate(waiting) if tokens]:
        rows = [Row(pasts[i], waiting[i][: 1 + 7 * i], VOCABULARY) for i in live]
        for i, row, output in zip(live, rows, engine.step(rows), strict=True):
            (pasts[i], last[i]), waiting[i] = output, waiting[i][len(row.tokens) :]
    for past in pasts:
        engine.release(past)
    return torch.tensor([last[i] for i in range(len(sources))])


@torch.no_grad()
def by_transformers(model, sources=SOURCES, targets=TARGETS):
    logits = [
        model(input_ids=torch.tensor([source]), decoder_input_ids=torch.tensor([target])).logits[0, -1]
        for source, target in zip(sources, targets, strict=True)
    ]
    return torch.stack(logits)[:, VOCABULARY].log_softmax(dim=1)
