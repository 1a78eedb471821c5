import json
import os
import shutil
import subprocess
import sys
from itertools import product

import pytest
import torch
from click.testing import CliRunner
from safetensors.torch import load_file

from quadgen import Extractor, QuadgenError, resources
from quadgen.cli import main
from quadgen.models import pretrained
from quadgen.models.adapter import Adapter
from quadgen.models.generative import read_weights
from quadgen.t5.layers import has_int8
from quadgen.t5.weights import Weights
from quadgen.training import checkpoint, generative_run, loop
from quadgen.training.recipe import Recipe
from quadgen.training.task import Generation
from tests import tiny


@pytest.fixture
def flags(tiny_base, tmp_path):
    """A quick run's arguments. The last batch, of one sentence, leaves a second rank idle."""
    records = [json.loads(line) for line in tiny.TRAIN.read_text(encoding="utf-8").splitlines()]
    for name, some in (("train", records[:17]), ("dev", records[:3])):
        (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in some))

    def arguments(out, *more):
        files = [
            "--train",
            tmp_path / "train.jsonl",
            "--dev",
            tmp_path / "dev.jsonl",
            "--out",
            tmp_path / out,
        ]
        settings = [
            "--base",
            tiny_base,
            "--epochs",
            2,
            "--batch-size",
            8,
            "--precision",
            "fp32",
            "--no-split",
        ]
        return [str(part) for part in ("train", *files, *settings, *more)]

    return arguments


def run(arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stderr


def refusal(arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 1
    return result.stderr


def weights(folder):
    return load_file(next(folder.glob("*.safetensors")))


def metrics(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


GENERATIVE = [name for name in resources.names(resources.RECIPES) if not Recipe.load(name).system]


@pytest.mark.parametrize("recipe", sorted({*GENERATIVE} - {"builtin"}))
def test_every_recipe_trains_and_decodes(flags, tmp_path, recipe):
    run(flags("model", recipe))
    extractor = Extractor.from_pretrained(tmp_path / "model")
    assert extractor.predict(["The soup was cold."])[0].quads is not None
    assert metrics(tmp_path / "model")[-1]["loss"] < metrics(tmp_path / "model")[-2]["loss"]
    count = len(extractor.settings.targets.orders)
    assert count >= 3 if recipe == "ilo" else count == {"dlo": 3, "mvp": 5}.get(recipe, 1)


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
        torch.testing.assert_close(loaded[name], trained[name])
        torch.testing.assert_close(read[name], trained[name])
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


@pytest.mark.skipif(not has_int8(torch.device("cpu")), reason="int8 is for x86 CPUs")
@pytest.mark.parametrize("lower", ["int8", "bf16"])
def test_lora_in_lower_precision_follows_fp32(flags, tmp_path, lower):
    assert "needs LoRA" in refusal(flags("full", "--precision", "int8"))
    updates = []
    for precision in ("fp32", lower):
        run(flags(precision, "--lora", 4, "--precision", precision))
        updates.append(
            torch.cat([w.flatten() for n, w in weights(tmp_path / precision).items() if "lora_B" in n])
        )
    assert 0.9 < torch.cosine_similarity(*updates, dim=0) < 0.99999


def test_domains_come_from_a_column(flags, tmp_path):
    assert "domain_column" in refusal(flags("model", "builtin"))
    records = [
        {"text": "So good.", "fields": {"domain": domain}, "quads": [{"category": label, "sentiment": "up"}]}
        for domain, label in [("Hotel", "room"), ("hotel", "Staff"), ("books", "plot")]
    ]
    for name in ("train", "dev"):
        (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    run(flags("model", "builtin"))
    extractor = Extractor.from_pretrained(tmp_path / "model")
    assert extractor.settings.domains == {"books": ("plot",), "hotel": ("Staff", "room")}
    assert "It has books, hotel" in refusal(
        ["predict", "--text", "Good.", "--model", str(tmp_path / "model"), "--domain", "cars"]
    )


@pytest.mark.parametrize(
    ("recipe", "without", "added"), [("default", 0, 6), ("default", 3, 0), ("dlo", 0, 0)]
)
def test_the_default_recipe_teaches_what_no_opinion_is(flags, tmp_path, recipe, without, added):
    quads = [{"aspect": "soup", "sentiment": "positive"}]
    records = [{"text": f"Good soup {n}.", "quads": quads * (n >= without)} for n in range(32)]
    for name, some in (("train", records), ("dev", records[-1:])):
        (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in some))
    run(flags("model", recipe, "--epochs", 1, "--orders", "AS"))
    assert metrics(tmp_path / "model")[0]["examples"] == 32 + added


@pytest.mark.parametrize(("recipe", "saves"), [("paraphrase", 5), ("seq2path", 7), ("seq2path", 9)])
def test_a_resumed_run_gives_the_unbroken_runs_weights(flags, tmp_path, monkeypatch, recipe, saves):
    more = recipe, "--base", tiny.save_base(tmp_path / "base", dropout_rate=0.1)
    run(flags("whole", *more))
    calls, save = iter(range(1, 99)), torch.save

    def die_while_saving(state, file):
        if next(calls) == saves:
            file.write(b"torn")
            raise KeyboardInterrupt
        save(state, file)

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(checkpoint.torch, "save", die_while_saving)
    refusal(flags("broken", *more))
    assert "--resume" in refusal(flags("broken", *more))
    assert "differs from this one in: seed" in refusal(flags("broken", *more, "--resume", "--seed", 1))
    run(flags("broken", *more, "--resume"))
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), atol=0, rtol=0)
    assert [line["loss"] for line in metrics(tmp_path / "broken")] == [
        m["loss"] for m in metrics(tmp_path / "whole")
    ]
    assert not (tmp_path / "broken" / "checkpoint").exists()


def test_two_real_ranks_train_to_the_same_weights_as_one(flags, tmp_path):
    more = "paraphrase", "--contrastive", "--accumulate", 2
    run(flags("one", *more))
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
    launch += ["--local-addr=127.0.0.1", "-m", "quadgen"]
    environment = os.environ | {"ACCELERATE_USE_CPU": "1", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        [*launch, *flags("two", *more)], env=environment, capture_output=True, text=True, timeout=280
    )
    assert done.returncode == 0, done.stderr
    assert "on 2 processes" in done.stderr
    torch.testing.assert_close(weights(tmp_path / "two"), weights(tmp_path / "one"), atol=5e-5, rtol=0)


def test_accumulation_changes_nothing(flags, tmp_path):
    run(flags("one"))
    run(flags("three", "--accumulate", 3, "--gradient-checkpointing"))
    torch.testing.assert_close(weights(tmp_path / "three"), weights(tmp_path / "one"), atol=5e-5, rtol=0)


def test_a_model_is_not_overwritten_unasked(flags, tmp_path):
    run(flags("model"))
    before = weights(tmp_path / "model")
    assert "--overwrite" in refusal(flags("model", "--seed", 1))
    run(flags("model", "--seed", 1, "--resume"))
    torch.testing.assert_close(weights(tmp_path / "model"), before)
    (tmp_path / "model" / "notes.txt").write_text("mine")
    (tmp_path / "model" / "tokenizer.backup.json").write_text("mine too")
    run(flags("model", "--lora", 2, "--overwrite"))
    assert [path.name for path in (tmp_path / "model").glob("*.safetensors")] == ["adapter_model.safetensors"]
    assert (tmp_path / "model" / "notes.txt").read_text() == "mine"
    assert (tmp_path / "model" / "tokenizer.backup.json").read_text() == "mine too"
    assert len({path.stat().st_mode for path in (tmp_path / "model").iterdir()}) == 1


def test_a_nan_loss_stops_the_run(flags, tmp_path):
    assert "lower --lr" in refusal(flags("model", "--lr", 1e30))
    assert not (tmp_path / "model" / "quadgen.json").exists()


def test_a_corpus_that_cannot_be_spelled_is_refused(flags, tmp_path):
    quad = {"aspect": None, "category": "food", "opinion": None, "sentiment": "positive"}
    (tmp_path / "train.jsonl").write_text(json.dumps({"text": "很好吃", "quads": [quad]}))
    assert "mt5" in refusal(flags("model"))


def test_verdicts_that_read_alike_are_refused_before_training(flags, tmp_path):
    path = (resources.TEMPLATES / "path.toml").read_text(encoding="utf-8")
    alike = path.replace('"true"', '"{"').replace('"false"', '"}"')  # the tokenizer knows neither
    (tmp_path / "alike.toml").write_text(alike, encoding="utf-8")
    assert "read alike" in refusal(flags("model", "seq2path", "--template", tmp_path / "alike.toml"))
    assert not (tmp_path / "model").exists()


def test_mining_makes_a_negative_of_each_wrong_path_that_a_first_model_accepts(flags, tmp_path, monkeypatch):
    gold = {
        "good soup": ("food", "soup", "good", "positive"),
        "rude staff": ("service", "staff", "rude", "negative"),
    }
    names = ("category", "aspect", "opinion", "sentiment")
    records = [{"text": text, "quads": [dict(zip(names, quad, strict=True))]} for text, quad in gold.items()]
    for split in ("train", "dev"):
        (tmp_path / f"{split}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    # The beams hold every path, and a model that has seen only `true` accepts them all.
    recipe = 'extends = "seq2path"\nbeams = 130\nnegatives = { recombined = 0, mining_epochs = 10 }'
    (tmp_path / "mine.toml").write_text(recipe)
    trained_on = []

    def spy(model, examples, *rest, **named):
        trained_on.append(examples)
        return Generation(model, examples, *rest, **named)

    monkeypatch.setattr(generative_run, "Generation", spy)
    run(flags("model", tmp_path / "mine.toml", "--epochs", 10, "--lr", 1e-2))

    def tokens(path, verdict):
        return tiny.word_tokenizer().sequence(" | ".join([*path, verdict]).split())

    for (text, quad), first, final in zip(gold.items(), *trained_on, strict=True):
        spans = [text, *text.split(), "NULL"]
        wrong = set(product(["food", "service"], spans, spans, ["negative", "positive"])) - {quad}
        assert [target.tokens for target in first.targets] == [tokens(quad, "true")]
        expected = [tokens(quad, "true"), *(tokens(path, "false") for path in wrong)]
        assert sorted(target.tokens for target in final.targets) == sorted(expected)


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


def test_the_best_epoch_is_kept():
    progress = checkpoint.Progress()
    for epoch, score in enumerate([10.0, 30.0, 20.0]):
        progress.add(1.0, 1, 1.0)
        progress.close_epoch(score, {"weight": torch.tensor(epoch)})
    assert (progress.best["epoch"], progress.best_weights["weight"]) == (2, 1)


def test_the_learning_rate_suits_the_model():
    assert Recipe.load("dlo").learning_rate(768) == 1e-4
    assert Recipe.load("dlo", base="google-t5/t5-small").learning_rate(512) == 1e-3
    assert Recipe.load("dlo", lora=8).learning_rate(768) == 1.5e-3
    assert Recipe.load("dlo", lora=8, lr=0.5).learning_rate(768) == 0.5


def test_all_of_a_recipes_faults_are_reported(tmp_path):
    (tmp_path / "mine.toml").write_text("epochs = 0\nepoks = 3")
    with pytest.raises(QuadgenError, match=r"(?s)epochs: .*greater than 0.*epoks: no such setting"):
        Recipe.load(tmp_path / "mine.toml")


def test_orders_are_ranked(flags, tmp_path, tiny_base):
    result = CliRunner().invoke(main, ["orders", str(tmp_path / "dev.jsonl"), "--base", str(tiny_base)])
    ranking = dict(line.split() for line in result.stdout.splitlines())
    assert len(ranking) == 24
    assert list(ranking.values()) == sorted(ranking.values(), key=float)
