"""Each loss against a case worked out by other means."""

import math

import pytest
import torch
import torch.nn.functional as F

from quadgen.quads import Schema
from quadgen.t5.dropout import dropout
from quadgen.targets.format import TargetFormat
from quadgen.targets.sentences import IndexedQuad, Sentence
from quadgen.targets.template import Template
from quadgen.text import View
from quadgen.training.loop import Shard
from quadgen.training.methods import contrastive, orders
from quadgen.training.recipe import Recipe
from quadgen.training.task import Generation, examples_of
from tests import tiny

TOKENIZER = tiny.word_tokenizer()
SCHEMA = Schema(categories=("food", "service"), sentiments=("negative", "positive"))
SOUP, RUDE = IndexedQuad((1, 2), "food", (0, 1), "positive"), IndexedQuad(None, "service", (3, 4), "negative")
BOTH, SHORT = Sentence(View.of("Good soup but rude"), [SOUP, RUDE]), Sentence(View.of("Good soup"), [SOUP])


def logits(model, source, target):
    return model(input_ids=torch.tensor([source]), labels=torch.tensor([target])).logits[0]


def loss_of(model, examples, **settings):
    task = Generation(model, lambda _: examples, Recipe(train_embeddings=True, **settings)).train()
    return task(Shard(examples, examples, range(len(examples)), 1))


@pytest.mark.parametrize("recompute", [False, True])
@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_the_packed_loss_and_its_gradients_match_transformers(family, recompute):
    model = tiny.model(family)
    form = TargetFormat.fit(Template.load("marker"), SCHEMA, orders=["AOCS", "SCOA"])
    examples = [example for s in (BOTH, SHORT) for example in examples_of(s, form.orders, form, TOKENIZER)]
    pairs = [(example.source, target.tokens) for example in examples for target in example.targets]
    assert (len(examples), len(pairs)) == (2, 4)
    expected = F.cross_entropy(
        torch.cat([logits(model, *pair) for pair in pairs]),
        torch.tensor([t for _, target in pairs for t in target]),
    )
    found = loss_of(model, examples, gradient_checkpointing=recompute)
    torch.testing.assert_close(found, expected)
    gradients = (torch.autograd.grad(loss, list(model.parameters())) for loss in (found, expected))
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-3)


def test_a_batch_softmax_covers_the_batchs_sources_and_the_template():
    model, form = tiny.model(), TargetFormat.fit(Template.load("compact"), SCHEMA)
    elsewhere = Sentence(View.of("Slow but rude pasta"), [RUDE._replace(opinion=(2, 3))])
    [short], [both], [other] = (
        examples_of(s, form.orders, form, TOKENIZER) for s in (SHORT, BOTH, elsewhere)
    )
    target = short.targets[0].tokens
    covered = {*both.source, *both.targets[0].tokens}
    assert set(other.source) - covered and covered - {*short.source, *target}
    outside = torch.tensor([token not in covered for token in range(model.config.vocab_size)])
    masked = logits(model, short.source, target).masked_fill(outside, -torch.inf)
    expected = F.cross_entropy(masked, torch.tensor(target), reduction="sum") / (short.weight + both.weight)

    task = Generation(
        model, lambda _: [short, both, other], Recipe(softmax="batch", train_embeddings=True)
    ).train()
    found = task(Shard([short, both], [short], range(1), 1))  # one pass of two, as with --accumulate
    torch.testing.assert_close(found, expected)
    gradients = (torch.autograd.grad(loss, list(model.parameters())) for loss in (found, expected))
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-3)


def test_entropy_is_summed_over_the_values_alone():
    model, form = tiny.model(), TargetFormat.fit(Template.load("marker"), SCHEMA, orders=["AOCS", "SCOA"])
    source = TOKENIZER.sequence(BOTH.view.words)
    expected = [
        torch.distributions.Categorical(logits=logits(model, source, TOKENIZER.sequence(text.split())))
        .entropy()
        .sum()
        for text in ("soup Good food great it rude service bad", "great food Good soup bad service rude it")
    ]
    torch.testing.assert_close(
        orders.entropies(model, orders.value_sequences([BOTH], form, TOKENIZER), exact=True)[0],
        torch.stack(expected),
    )
    assert orders.ranked(["X", "Y", "Z"], torch.tensor([2.0, 3.0, 1.0])) == ["Z", "X", "Y"]


def test_supervised_contrastive_loss():
    # Two sentences at right angles, each with two equal views: similarities are 4 within and 0 between.
    views = torch.tensor([[3.0, 0.0], [0.0, 2.0]]).expand(2, 2, 2)
    normaliser = math.log(math.exp(4) + 2)
    assert contrastive.supervised_contrastive(views, "ab").item() == pytest.approx(normaliser - 4, abs=1e-5)
    assert contrastive.supervised_contrastive(views, "aa").item() == pytest.approx(
        normaliser - 4 / 3, abs=1e-5
    )


def test_three_contrastive_losses_are_added_at_the_papers_weight():
    loss = contrastive.Contrastive(2, 0.0)
    for head in loss.heads:
        head.load_state_dict({"weight": torch.eye(2), "bias": torch.zeros(2)})
    # The sentences differ in sentiment and in implicit aspects, and both have only explicit opinions.
    normaliser = math.log(math.exp(4) + 2)
    expected = 0.179 * (2 * (normaliser - 4) + normaliser - 4 / 3)
    assert loss(torch.eye(2), range(2), [BOTH, SHORT]).item() == pytest.approx(expected, rel=0.003)


def test_dropout_keeps_the_mean_and_changes_its_mask():
    torch.manual_seed(0)
    first, second = (dropout(torch.ones(300, 500), 0.1) for _ in range(2))
    assert first.mean().item() == pytest.approx(1, abs=0.005)
    assert (first == 0).float().mean().item() == pytest.approx(0.1, abs=0.005)
    assert ((first == 0) & (second == 0)).float().mean().item() == pytest.approx(0.01, abs=0.002)
