import json
import shutil
import subprocess
import sys

import pytest
import torch
from click.testing import CliRunner

from quadgen import Extractor, QuadgenError, Review, resources
from quadgen.cli import main
from quadgen.formats import read_labelled
from quadgen.models import hub, pretrained
from quadgen.models.adapter import Adapter
from quadgen.models.generative import read_weights
from quadgen.t5.layers import has_int8
from quadgen.t5.weights import Weights
from quadgen.training import loop
from quadgen.training.data import Corpus
from quadgen.training.recipe import Recipe
from quadgen.training.task import Generation
from tests import tiny
from tests.models.baselines import toy
from tests.training.commands import metrics, on_two_ranks, refusal, run, weights, write_records

GENERATIVE = [name for name in resources.names(resources.RECIPES) if not Recipe.load(name).system]


@pytest.mark.parametrize(
    "recipe",
    [
        pytest.param(name, marks=[toy.needs_spacy] * Recipe.load(name).syntax)
        for name in GENERATIVE
        if name not in ("builtin", "fast")
    ],
)
def test_every_recipe_learns_its_labels(flags, tmp_path, recipe):
    gold = {
        "the soup was good": {"aspect": "soup", "opinion": "good", "sentiment": "positive"},
        "the staff were rude": {"aspect": "staff", "opinion": "rude", "sentiment": "negative"},
    }
    records = [{"text": text, "quads": [quad]} for text, quad in gold.items()]
    write_records(tmp_path / "dev.jsonl", records)
    write_records(tmp_path / "train.jsonl", records * 30)
    (mine := tmp_path / "mine.toml").write_text(
        f'extends = "{recipe}"\ntrain_embeddings = true\nteach_no_opinion = false'
    )
    run(flags("model", mine, "--lr", 0.01, "--batch-size", 2, "--epochs", 4 if recipe == "seq2path" else 3))
    extractor = Extractor.from_pretrained(tmp_path / "model")
    found = [
        [(q.aspect.text, q.opinion.text, q.sentiment) for q in r.quads] for r in extractor.predict(list(gold))
    ]
    assert found == [[tuple(quad.values())] for quad in gold.values()]
    count = len(extractor.settings.targets.orders)
    assert count >= 3 if recipe == "ilo" else count == {"dlo": 3, "mvp": 5}.get(recipe, 1)


def test_the_guides_command_goes_on_from_the_built_in_model(flags, tmp_path, tiny_base, monkeypatch):
    run(flags("stand-in", "--lora", 2, "--epochs", 1))
    monkeypatch.setitem(hub.BUNDLED, hub.BUILT_IN, tmp_path / "stand-in")
    monkeypatch.chdir(tmp_path)
    run(["data", "convert", tiny.TRAIN, "-o", "labels.csv"])
    assert "12 reviews are held out" in run(["train", "--train", "labels.csv", "--out", "model"])
    settings, adapter = Extractor.from_pretrained("model").settings, Adapter.find(tmp_path / "model")
    labels = {quad.category for review in read_labelled(tiny.TRAIN) for quad in review.quads}
    assert (settings.targets.template.name, set(settings.schema.categories)) == ("compact", labels)
    assert (adapter.base, adapter.rank, settings.languages) == (str(tiny_base), 2, ("en",))
    losses = [epoch["loss"] for epoch in metrics(tmp_path / "model")]
    assert len(losses) == Recipe.load().epochs and losses[-1] < losses[0]
    card = (tmp_path / "model" / "README.md").read_text()
    assert "from quadgen:builtin (see" in card and "on 12 dev reviews" in card
    assert str(tmp_path.parent) not in card


@pytest.mark.parametrize(("texts", "held"), [(49, 0), (50, 5), (200, 20)])
def test_a_tenth_of_the_texts_is_held_out_with_their_repeats(tmp_path, texts, held):
    quads = [{"aspect": "soup", "sentiment": "positive"}]
    records = [{"text": f"The soup was good on day {n}", "quads": quads} for n in range(texts)]
    corpus = Corpus.read(write_records(tmp_path / "twice.jsonl", records * 2))
    trained_on = {" ".join(sentence.view.words) for sentence in corpus.sentences}
    dev = {review.text for review in corpus.dev}
    assert trained_on | dev == {record["text"] for record in records}
    assert (len(dev - trained_on), len(trained_on), corpus.dev_is_held_out) == (
        held,
        texts - held,
        bool(held),
    )


@pytest.mark.parametrize(
    ("reviews", "scores", "kept"),
    [
        (100, [10, 30, 29], 2),
        (20, [15, 10, 5], 3),  # so few reviews cannot tell these apart
        (20, [60, 50, 5], 2),
        (100, [52, 49, 50], 3),
        (100, [56, 49, 50], 1),
    ],
)
def test_the_saved_weights_are_the_best_epochs(flags, tmp_path, monkeypatch, reviews, scores, kept):
    quads = [{"aspect": "soup", "category": "food", "opinion": "good", "sentiment": "positive"}]
    write_records(tmp_path / "dev.jsonl", [{"text": "good soup", "quads": quads}] * reviews)
    name, seen = "encoder.block.0.layer.0.SelfAttention.k", []

    def dev_score(task):
        seen.append(Weights.of(task.t5.model)[name].to("cpu", copy=True))
        return scores[len(seen) - 1]

    monkeypatch.setattr(Generation, "dev_score", dev_score)
    run(flags("model", "paraphrase", "--epochs", 3))
    saved = Weights.read(tmp_path / "model")[name]
    assert [epoch for epoch, weight in enumerate(seen, 1) if torch.equal(weight, saved)] == [kept]


def test_progress_is_reported_within_an_epoch_without_a_terminal(flags, monkeypatch):
    monkeypatch.setattr(loop, "REPORT_SECONDS", 0)
    lines = [line for line in run(flags("model", "paraphrase")).splitlines() if line.endswith("left")]
    assert [line.partition(":")[0] for line in lines] == [
        f"Epoch {epoch}/2, step {step}/3" for epoch in (1, 2) for step in (1, 2, 3)
    ]


@pytest.mark.parametrize("family", ["t5", "flan"])
def test_lora_over_someone_elses_adapter_saves_what_it_trained(flags, tmp_path, family):
    from peft import LoraConfig, get_peft_model

    base = tiny.save_base(tmp_path / "base", family)
    config = LoraConfig(r=2, use_rslora=True, init_lora_weights=False, task_type="SEQ_2_SEQ_LM")
    get_peft_model(pretrained.load_model(base), config).save_pretrained(tmp_path / "theirs")
    run(flags("model", "paraphrase", "--base", tmp_path / "theirs", "--lora", 2))
    layers = [f"encoder.block.0.layer.0.SelfAttention.{name}" for name in "qk"]
    theirs, untrained = Weights.of(pretrained.load_model(tmp_path / "theirs")), Weights.read(base)
    shutil.rmtree(tmp_path / "theirs")
    saved = read_weights(tmp_path / "model")
    for layer, rank in zip(layers, (4, 2), strict=True):  # theirs adapts q, and not k
        assert torch.linalg.matrix_rank(saved[layer] - theirs[layer], atol=1e-5) == 2
        assert torch.linalg.matrix_rank(saved[layer] - untrained[layer], atol=1e-5) == rank
    torch.testing.assert_close(saved.output, untrained.output)


def test_domains_come_from_a_column(flags, tmp_path):
    (mine := tmp_path / "mine.toml").write_text('domain_column = "domain"')
    assert "domain_column" in refusal(flags("model", mine))
    records = [
        {"text": "So good.", "fields": {"domain": domain}, "quads": [{"category": label, "sentiment": "up"}]}
        for domain, label in [("Hotel", "room"), ("hotel", "Staff"), ("books", "plot")]
    ]
    for name in ("train", "dev"):
        write_records(tmp_path / f"{name}.jsonl", records)
    run(flags("model", mine))
    extractor = Extractor.from_pretrained(tmp_path / "model")
    assert extractor.settings.domains == {"books": ("plot",), "hotel": ("Staff", "room")}
    assert "It has books, hotel" in refusal(
        ["predict", "--text", "Good.", "--model", tmp_path / "model", "--domain", "cars"]
    )


def test_german_training_gets_no_english_sentences_and_reads_german(flags, tmp_path):
    quads = [{"aspect": "Suppe", "sentiment": "positive"}]
    records = [{"text": f"Die Suppe war am Tag {n} wirklich sehr lecker.", "quads": quads} for n in range(32)]
    for name, some in (("train", records), ("dev", records[-1:])):
        write_records(tmp_path / f"{name}.jsonl", some)
    assert "would add are in English" in run(flags("model", "--epochs", 1))
    assert metrics(tmp_path / "model")[0]["examples"] == 32
    extractor = Extractor.from_pretrained(tmp_path / "model")
    texts = [
        "Der Kellner war leider nicht freundlich.",
        "La comida estaba muy fría y el camarero fue grosero.",
    ]
    assert extractor.settings.languages == ("de",)
    assert [bool(review.skipped) for review in extractor.predict(texts)] == [False, True]


def test_targets_prints_the_wordings_that_training_uses(flags, tmp_path, tiny_base):
    # The tokenizer knows neither brace, so the two labels read alike.
    records = [{"text": "Good soup", "quads": [{"category": c, "sentiment": "up"}]} for c in ("a{", "a}")]
    for name in ("train", "dev"):
        write_records(tmp_path / f"{name}.jsonl", records)
    run(flags("model", "--epochs", 1))
    wordings = Extractor.from_pretrained(tmp_path / "model").settings.targets.categories
    assert wordings == {"a{": "a{", "a}": "a} 2"}
    code = "import sys, quadgen.cli as c; c.main(standalone_mode=False); sys.exit('torch' in sys.modules)"
    arguments = ["targets", tmp_path / "train.jsonl", "--recipe", "default", "--base", tiny_base]
    printed = subprocess.check_output([sys.executable, "-c", code, *arguments], text=True)
    assert list(map(json.loads, printed.splitlines())) == [
        {"input": "good soup", "target": f"{wording} up"} for wording in wordings.values()
    ]


@pytest.mark.parametrize("family", tiny.FAMILIES)
@pytest.mark.parametrize("more", [[], ["--lora", 4, "--contrastive"]])
def test_the_saved_model_is_the_trained_one(flags, tmp_path, monkeypatch, family, more):
    base, seen, of = tiny.save_base(tmp_path / family, family), [], Weights.of
    monkeypatch.setattr(Weights, "of", lambda model: seen.append(of(model)) or seen[-1])
    run(flags("model", "--base", base, *more))
    monkeypatch.undo()
    trained, loaded, untrained = seen[-1], of(pretrained.load_model(tmp_path / "model")), Weights.read(base)
    assert (tmp_path / "model" / "adapter_model.safetensors").exists() == bool(more)
    assert loaded.shape == trained.shape == untrained.shape
    torch.testing.assert_close(loaded.output, untrained.output)
    read = read_weights(tmp_path / "model")
    for name in ("encoder.block.0.layer.0.SelfAttention.k", "decoder.block.1.layer.2.DenseReluDense.wo"):
        torch.testing.assert_close(loaded[name], trained[name].cpu())
        torch.testing.assert_close(read[name], trained[name].cpu())
        assert not torch.equal(loaded[name], untrained[name])


def test_an_adapter_refuses_a_base_that_has_changed(flags, tmp_path):
    run(flags("model", "--base", tiny.save_base(tmp_path / "base"), "--lora", 2))
    assert Extractor.from_pretrained(tmp_path / "model").predict(["Cold soup."])[0].quads is not None
    tiny.save_base(tmp_path / "base", seed=1)
    with pytest.raises(QuadgenError, match="have since changed"):
        Extractor.from_pretrained(tmp_path / "model")


def test_an_adapter_is_trained_further_and_then_not_needed(flags, tmp_path, tiny_base):
    run(flags("first", "--lora", 2))
    first, layer = (
        Weights.of(pretrained.load_model(tmp_path / "first")),
        "encoder.block.0.layer.0.SelfAttention.k",
    )
    assert "rank 2" in refusal(flags("narrow", "--base", tmp_path / "first", "--lora", 1))
    for name, more in {"same": [], "wider": ["--lora", 3], "full": ["--lora", 0]}.items():
        run(flags(name, "--base", tmp_path / "first", "--lr", 1e-9, *more))
    shutil.rmtree(tmp_path / "first")
    for name, rank in {"same": 2, "wider": 3, "full": None}.items():
        assert getattr(Adapter.find(tmp_path / name), "rank", None) == rank
        torch.testing.assert_close(Weights.of(pretrained.load_model(tmp_path / name))[layer], first[layer])
    assert not torch.allclose(first[layer], Weights.read(tiny_base)[layer])


def test_an_adapter_works_over_a_base_without_safetensors_and_with_its_tokenizer(flags, tmp_path):
    base = tiny.save_base(tmp_path / "base")
    run(flags("model", "--base", base, "--lora", 2))
    before = Extractor.from_pretrained(tmp_path / "model", precision="fp32").predict(["Cold soup."])
    torch.save(weights(base), base / "pytorch_model.bin")
    for path in (base / "model.safetensors", tmp_path / "model" / "tokenizer.json"):
        path.unlink()
    assert Extractor.from_pretrained(tmp_path / "model", precision="fp32").predict(["Cold soup."]) == before


@pytest.mark.parametrize("lower", ["int8", "bf16"])
def test_lora_in_lower_precision_follows_fp32(flags, tmp_path, lower):
    if lower == "int8" and (torch.cuda.is_available() or not has_int8(torch.device("cpu"))):
        pytest.skip("int8 is for x86 CPUs")
    assert "needs LoRA" in refusal(flags("full", "--precision", "int8"))
    updates = []
    for precision in ("fp32", lower):
        run(flags(precision, "--lora", 4, "--precision", precision))
        updates.append(
            torch.cat([w.flatten() for n, w in weights(tmp_path / precision).items() if "lora_B" in n])
        )
    assert 0.9 < torch.cosine_similarity(*updates, dim=0) < 0.99999


@pytest.mark.parametrize(
    ("recipe", "without", "added"), [("default", 0, 6), ("default", 3, 0), ("dlo", 0, 0)]
)
def test_the_default_recipe_teaches_what_no_opinion_is(flags, tmp_path, recipe, without, added):
    quads = [{"aspect": "soup", "sentiment": "positive"}]
    records = [
        {"text": f"The soup was very good on day {n}.", "quads": quads * (n >= without)} for n in range(32)
    ]
    for name, some in (("train", records), ("dev", records[-1:])):
        write_records(tmp_path / f"{name}.jsonl", some)
    run(flags("model", recipe, "--epochs", 1, "--orders", "AS"))
    assert metrics(tmp_path / "model")[0]["examples"] == 32 + added


def test_two_real_ranks_train_to_the_same_weights_as_one(flags, tmp_path):
    more = "paraphrase", "--contrastive", "--accumulate", 2
    run(flags("one", *more))
    on_two_ranks(flags("two", *more))
    torch.testing.assert_close(weights(tmp_path / "two"), weights(tmp_path / "one"), atol=5e-5, rtol=0)


def test_accumulation_changes_nothing(flags, tmp_path):
    run(flags("one", "paraphrase"))
    run(flags("three", "paraphrase", "--accumulate", 3, "--gradient-checkpointing"))
    torch.testing.assert_close(weights(tmp_path / "three"), weights(tmp_path / "one"), atol=5e-5, rtol=0)


def test_a_nan_loss_stops_the_run(flags, tmp_path):
    assert "lower --lr" in refusal(flags("model", "--lr", 1e30))
    assert not (tmp_path / "model" / "quadgen.json").exists()


def test_a_corpus_that_cannot_be_spelled_is_refused(flags, tmp_path):
    quad = {"aspect": None, "category": "food", "opinion": None, "sentiment": "positive"}
    (tmp_path / "train.jsonl").write_text(json.dumps({"text": "很好吃", "quads": [quad]}))
    assert "mt5" in refusal(flags("model"))


def test_a_base_without_its_tokenizer_is_refused(flags, tmp_path):
    tiny.model().save_pretrained(tmp_path / "bare")
    assert "no tokenizer" in refusal(flags("model", "--base", tmp_path / "bare"))


def test_a_model_of_lower_cased_text_reads_cased_text(flags, tmp_path):
    (tmp_path / "train.jsonl").write_text((tmp_path / "train.jsonl").read_text().lower())
    run(flags("model", "paraphrase"))
    lower, upper = Extractor.from_pretrained(tmp_path / "model").predict(
        ["the soup was cold", "THE SOUP WAS COLD"]
    )
    assert lower.quads
    assert repr(upper.quads).lower() == repr(lower.quads).lower()


def test_orders_are_ranked(flags, tmp_path, tiny_base):
    result = CliRunner().invoke(main, ["orders", str(tmp_path / "dev.jsonl"), "--base", str(tiny_base)])
    ranking = dict(line.split() for line in result.stdout.splitlines())
    assert len(ranking) == 24
    assert list(ranking.values()) == sorted(ranking.values(), key=float)


def test_a_message_about_a_list_of_reviews_does_not_print_them():
    with pytest.raises(QuadgenError, match=r"^The list given has no quads to learn from"):
        Corpus.read([Review("We went on Monday.", [])])
