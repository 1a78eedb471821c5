import random
from itertools import product

import pytest
import torch
import torch.nn.functional as F

from quadgen import Extractor, QuadgenError, resources
from quadgen.quads import Schema
from quadgen.t5.engine import Row
from quadgen.targets.format import TargetFormat
from quadgen.targets.sentences import IndexedQuad, Sentence
from quadgen.targets.template import Template
from quadgen.text import View
from quadgen.training import generative_run
from quadgen.training.examples import ExampleWriter
from quadgen.training.loop import Shard
from quadgen.training.methods import verdicts
from quadgen.training.recipe import Recipe
from quadgen.training.task import Generation
from tests import tiny
from tests.training.commands import refusal, run, write_records

TOKENIZER = tiny.word_tokenizer()
SCHEMA = Schema(categories=("food", "service"), sentiments=("negative", "positive"))
SOUP, RUDE = IndexedQuad((1, 2), "food", (0, 1), "positive"), IndexedQuad(None, "service", (3, 4), "negative")
SHORT = Sentence(View.of("Good soup"), [SOUP])
WRONG = [SOUP._replace(category="service"), SOUP._replace(sentiment="negative"), SOUP._replace(aspect=None)]


def examples_for(template, sentence, mistakes, epoch=0, **settings):
    form = TargetFormat.fit(Template.load(template), SCHEMA, judged=True)
    writer = ExampleWriter(Recipe(negatives={"recombined": 0}, **settings), form, TOKENIZER)
    return writer.of_epoch(writer.gold(writer.plain([sentence], [form.orders]), [mistakes]), epoch)


def losses(model, source, target):
    logits = model(input_ids=torch.tensor([source]), labels=torch.tensor([target])).logits[0]
    return F.cross_entropy(logits, torch.tensor(target), reduction="none")


def test_a_wrong_path_is_scored_on_its_verdict_and_end_alone():
    model, [example] = tiny.model(), examples_for("path", SHORT, [SOUP, WRONG[0]])
    right = TOKENIZER.sequence(["food", "|", "soup", "|", "Good", "|", "positive", "|", "true"])
    wrong = TOKENIZER.sequence(["service", "|", "soup", "|", "Good", "|", "positive", "|", "false"])
    assert sorted(target.tokens for target in example.targets) == sorted([right, wrong])
    # This tokenizer spells both verdicts as a space and then letters, so the first letter decides.
    of_right, of_wrong = losses(model, example.source, right), losses(model, example.source, wrong)[-7:]
    total = of_right.sum() + of_wrong.sum() + 2 * (of_right[-5] + of_wrong[1])
    task = Generation(model, lambda _: [example], Recipe()).train()
    torch.testing.assert_close(task(Shard([example], [example], range(1), 1)), total / (len(right) + 7 + 4))


def test_a_judge_is_scored_on_its_answer_alone():
    [example] = examples_for("compact", SHORT, WRONG[:1])
    [written, *asked] = example.targets
    assert written.tokens == TOKENIZER.sequence(["soup", "|", "Good", "=", "food", "great"])
    assert {(*t.tokens,): t.weights for t in asked} == {
        (
            *(question := TOKENIZER.words(f"check soup | Good = {name} great ?".split())),
            TOKENIZER.word(word)[1],
        ): [
            *[0] * len(question),
            3,
        ]
        for name, word in (("food", "true"), ("service", "false"))
    }


@pytest.mark.parametrize("template", ["path", "compact"])
def test_right_and_wrong_verdicts_weigh_alike(template):
    [example] = examples_for(template, SHORT, WRONG)
    weights = sorted((t.verdict[0], t.weights[t.verdict[1]]) for t in example.targets if t.verdict)
    assert weights == [(False, 2), (False, 2), (False, 2), (True, 6)]


@pytest.mark.parametrize(("template", "rights"), [("path", 2), ("compact", 1)])
def test_each_epoch_draws_its_own_verdicts(template, rights):
    both, drawn = Sentence(View.of("Good soup but rude"), [SOUP, RUDE]), set()
    for epoch in range(20):
        [example] = examples_for(template, both, WRONG, epoch, verdicts_per_epoch=1)
        asked = [target for target in example.targets if target.verdict]
        assert sorted(target.verdict[0] for target in asked) == [False] + [True] * rights
        drawn |= {tuple(target.tokens) for target in asked}
    assert len(drawn) == len(both.quads) + len(WRONG)


@pytest.mark.parametrize("template", ["path", "compact"])
def test_a_sentence_with_no_opinion_keeps_its_empty_target(template):
    [example] = examples_for(template, Sentence(SHORT.view, []), [SOUP])
    assert example.targets[0].tokens == TOKENIZER.sequence(["none"])
    assert [target.verdict[0] for target in example.targets[1:]] == [False]


def test_recombination_mixes_the_gold_elements():
    other = SOUP._replace(category="service", sentiment="negative")
    expected = {SOUP._replace(category="service"), SOUP._replace(sentiment="negative")}
    assert set(verdicts.recombined([SOUP, other], 99, random.Random(0))) == expected
    assert len(set(verdicts.recombined([SOUP, RUDE], 99, random.Random(0)))) == 2**4 - 2
    assert len(verdicts.recombined([SOUP, RUDE], 3, random.Random(0))) == 3
    assert verdicts.recombined([SOUP], 9, random.Random(0)) == []
    assert verdicts.recombined([], 9, random.Random(0)) == []


def test_repeats_of_a_sentence_are_in_one_half():
    texts = [f"Good soup {number}" for number in range(10)]
    halves = verdicts.halves([Sentence(View.of(t), []) for t in texts + [f"{t.upper()}!" for t in texts]], 0)
    assert halves[:10] == halves[10:] and sum(halves) == 10


def test_verdicts_that_read_alike_are_refused_before_training(flags, tmp_path):
    path = (resources.TEMPLATES / "path.toml").read_text(encoding="utf-8")
    alike = path.replace('"true"', '"{"').replace('"false"', '"}"')  # the tokenizer knows neither
    (tmp_path / "alike.toml").write_text(alike, encoding="utf-8")
    assert "read alike" in refusal(flags("model", "seq2path", "--template", tmp_path / "alike.toml"))
    assert not (tmp_path / "model").exists()


def test_each_sentence_is_mined_by_a_model_that_did_not_see_it(flags, tmp_path, monkeypatch):
    gold = {
        "good soup": ("food", "soup", "good", "positive"),
        "rude staff": ("service", "staff", "rude", "negative"),
    }
    names = ("category", "aspect", "opinion", "sentiment")
    records = [{"text": text, "quads": [dict(zip(names, quad, strict=True))]} for text, quad in gold.items()]
    for split in ("train", "dev"):
        write_records(tmp_path / f"{split}.jsonl", records)
    # The beams hold every path.
    recipe = 'extends = "seq2path"\nbeams = 130\nnegatives = { recombined = 0 }'
    (tmp_path / "mine.toml").write_text(recipe)
    trained_on, mined, candidates = [], [], generative_run.Decoder.candidates

    def task(model, epochs, *rest, **named):
        trained_on.append(epochs(0))
        return Generation(model, epochs, *rest, **named)

    def mining(decoder, sentences, beams):
        mined.extend(" ".join(words) for words in sentences)
        return candidates(decoder, sentences, beams)

    monkeypatch.setattr(generative_run, "Generation", task)
    monkeypatch.setattr(generative_run.Decoder, "candidates", mining)
    run(flags("model", tmp_path / "mine.toml"))

    [first], [second], final = trained_on
    assert [" ".join(e.sentence.view.words) for e in (second, first)] == mined and set(mined) == set(gold)

    def tokens(path, verdict):
        return TOKENIZER.sequence(" | ".join([*path, verdict]).split())

    for (text, quad), example in zip(gold.items(), final, strict=True):
        spans = [text, *text.split(), "NULL"]
        wrong = set(product(["food", "service"], spans, spans, ["negative", "positive"])) - {quad}
        expected = [tokens(quad, "true"), *(tokens(path, "false") for path in wrong)]
        assert sorted(target.tokens for target in example.targets) == sorted(expected)


def test_a_trained_judge_tells_its_labels_from_their_rivals(flags, tmp_path):
    gold = {"the soup was good": ("soup", "positive"), "the staff were rude": ("staff", "negative")}
    records = [{"text": text, "quads": [{"aspect": a, "sentiment": s}]} for text, (a, s) in gold.items()]
    write_records(tmp_path / "dev.jsonl", records)
    write_records(tmp_path / "train.jsonl", records * 30)
    (mine := tmp_path / "mine.toml").write_text(
        'template = "paraphrase"\ntrain_embeddings = true\n'
        "negatives.mining_epochs = 1\nverdicts_per_epoch = 2"
    )
    run(flags("model", mine, "--verdict", "--beams", 4, "--lr", 0.01, "--batch-size", 2, "--epochs", 5))
    system = Extractor.from_pretrained(tmp_path / "model")._system
    form, engine, words = system.settings.targets, system._model, ["the", "soup", "was", "good"]
    [past] = engine.encode([TOKENIZER.sequence(words)])
    answers = [TOKENIZER.word(word)[1] for word in ("true", "false")]

    def is_kept(quad):
        [(_, (keep, drop))] = engine.step(
            [Row(past, [0, *TOKENIZER.words(form.question(quad, words))], answers)]
        )
        return keep > drop

    assert is_kept(IndexedQuad((1, 2), sentiment="positive"))
    assert not is_kept(IndexedQuad((1, 2), sentiment="negative"))


def test_a_verdict_needs_beams():
    with pytest.raises(QuadgenError, match="verdict has no effect with one beam"):
        Recipe.load("paraphrase", verdict=True)
