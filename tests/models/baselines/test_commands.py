"""The baselines behind train, predict, evaluate and compare."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner
from safetensors.torch import load_file

from quadgen import Extractor, Quad, QuadgenError, Review, Span
from quadgen.cli import main
from quadgen.formats import read_labelled, to_record, write_reviews
from quadgen.models import syntax
from quadgen.t5.layers import has_int8
from quadgen.training import loop
from tests.models.baselines import toy

CSAE, LCFS = (pytest.param(name, marks=toy.needs_spacy) for name in ("csae", "lcfs"))
SYSTEMS = ["extract-classify", "ote-mtl", "cmla", CSAE, LCFS, "ecpe"]


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr if status else result.stdout


@pytest.fixture
def train(bert, corpus, tmp_path):
    def arguments(recipe, out, *more):
        files = "--train", corpus(recipe), "--dev", corpus(recipe), "--out", tmp_path / out
        return "train", recipe, *files, "--base", bert, "--epochs", 2, "--batch-size", 5, *more

    return arguments


def weights(folder):
    return load_file(folder / "model.safetensors")


def labels(review):
    record = to_record(review)
    return [
        {name: value["text"] if isinstance(value, dict) else value for name, value in label.items()}
        for label in record.get("pairs", record.get("quads"))
    ]


def found(folder, text):
    [review] = Extractor.from_pretrained(folder).predict([text])
    assert all(text[s.start : s.end] == s.text for label in review.labels for s in label.spans)
    return [
        {name: label[name] for name in label if name not in ("confidence", "evidence")}
        for label in labels(review)
    ]


def test_extract_classify_gives_quads_with_implicit_terms(learned):
    assert found(learned("extract-classify"), "It was very good! The waiter never came.") == [
        {"aspect": None, "category": "food", "opinion": "very good", "sentiment": "Up"},
        {"aspect": "waiter", "category": "service", "opinion": None, "sentiment": "Down"},
    ]


@pytest.mark.parametrize(
    ("recipe", "expected"),
    [
        ("ote-mtl", [{"aspect": "onion soup", "opinion": "very good", "sentiment": "Up"}]),
        ("cmla", [{"aspect": "onion soup"}, {"opinion": "very good"}]),
        pytest.param("csae", [{"aspect": "onion soup"}], marks=toy.needs_spacy),
        pytest.param("lcfs", [{"aspect": "onion soup", "sentiment": "Up"}], marks=toy.needs_spacy),
    ],
)
def test_what_a_system_does_not_predict_is_absent(learned, recipe, expected):
    assert found(learned(recipe), "We came at six.<br>The onion soup was very good.") == expected


def test_ecpe_pairs_clauses_and_filters_the_crossed_ones(learned):
    text, pairs = list(toy.PAIRS.items())[2]
    assert found(learned("ecpe"), text) == [{"emotion": e, "cause": c} for e, c in pairs]


@pytest.mark.parametrize(
    ("recipe", "elements", "hits", "gold"),
    [
        ("extract-classify", "ACOS", 7, 7),
        ("ote-mtl", "AOS", 5, 7),  # it cannot give the two with an implicit term
        ("cmla", "AO,terms", 12, 12),
        pytest.param("csae", "A,terms", 6, 6, marks=toy.needs_spacy),
        pytest.param("lcfs", "AS", 6, 7, marks=toy.needs_spacy),
        ("ecpe", "emotion,cause", 4, 4),
    ],
)
def test_a_model_is_scored_on_its_own_task(learned, corpus, recipe, elements, hits, gold):
    scores = json.loads(run("evaluate", corpus(recipe), "--model", learned(recipe), "--json"))
    assert scores["signature"].startswith(f"elements:{elements}|")
    assert (scores["hits"], scores["predicted"], scores["gold"]) == (hits, hits, gold)


@pytest.mark.parametrize("recipe", SYSTEMS)
def test_a_result_does_not_depend_on_its_neighbours_or_its_folder(learned, recipe, tmp_path):
    texts = [*toy.QUADS, *toy.PAIRS, "", "!!!", "soup " * 300, "soup, " * 501, "x" * 100_001]
    Extractor.from_pretrained(learned(recipe)).save_pretrained(tmp_path)
    extractor = Extractor.from_pretrained(tmp_path)
    together = extractor.predict(texts)
    for review in together[:10]:
        [alone] = extractor.predict([review.text])
        assert labels(review) == [pytest.approx(label, abs=2e-4) for label in labels(alone)]
    assert together[10].labels == []
    assert [bool(review.skipped) for review in together[10:]] == [False, True, False, recipe == "ecpe", True]
    assert not any(review.labels for review in extractor.predict(texts[:10], min_confidence=1.0))
    assert (
        str(tmp_path.parent)
        not in (tmp_path / "quadgen.json").read_text() + (tmp_path / "README.md").read_text()
    )


@pytest.mark.parametrize("recipe", ["cmla", "ecpe"])
def test_terms_and_pairs_go_through_files(learned, corpus, train, tmp_path, recipe):
    model, predicted = learned(recipe), tmp_path / "predicted.jsonl"
    assert "Write .jsonl" in run(
        "predict", corpus(recipe), "--model", model, "-o", tmp_path / "a.csv", status=1
    )
    run("predict", corpus(recipe), "--model", model, "-o", predicted, "--workers", 1)
    assert json.loads(run("evaluate", corpus(recipe), predicted, "--json"))["f1"] == 100
    run(*train(recipe, "again", "--train", predicted, "--dev", predicted))
    generative = "train", "paraphrase", "--train", predicted, "--out", tmp_path / "t5"
    assert f"It suits {recipe}" in run(*generative, status=1)
    assert f"It suits {recipe}" in run("targets", predicted, status=1)


@toy.needs_spacy
def test_aspects_alone_come_back_from_a_table(learned, tmp_path):
    predicted = Extractor.from_pretrained(learned("csae")).predict(list(toy.QUADS))
    write_reviews(predicted, tmp_path / "aspects.csv")
    assert [review.quads for review in read_labelled(tmp_path / "aspects.csv")] == [
        r.quads for r in predicted
    ]


@toy.needs_spacy
def test_lcfs_classifies_given_aspects(learned, corpus):
    text = "We came at six. The soup was cold but the staff were kind."
    given = [Quad(Span(aspect)) for aspect in ("staff", "tea", "soup")]
    [review] = Extractor.from_pretrained(learned("lcfs")).classify([Review(text, given)])
    assert [quad.sentiment for quad in review.quads] == ["Up", None, "Down"]
    arguments = "evaluate", corpus("lcfs"), "--given-aspects", "--json", "--model"
    assert json.loads(run(*arguments, learned("lcfs")))["accuracy"] == pytest.approx(100 * 6 / 7)
    assert "Only an lcfs model" in run(*arguments, learned("csae"), status=1)


@toy.needs_spacy
def test_lcfs_chains_a_trained_csae_as_it_is(learned, train, tmp_path):
    run(*train("lcfs-cdm", "chain", "--aspect-model", learned("csae")))
    chain = weights(tmp_path / "chain")
    assert all(torch.equal(chain[name], weight) for name, weight in weights(learned("csae")).items())
    assert Extractor.from_pretrained(tmp_path / "chain").settings.variant == "cdm"
    assert "not a csae model" in run(*train("lcfs", "other", "--aspect-model", learned("cmla")), status=1)


@pytest.mark.parametrize("precision", ["fp32", "bf16", "int8"])
def test_lora_is_merged_into_the_encoders(train, bert, tmp_path, precision):
    if precision == "int8" and not has_int8(torch.device("cuda" if torch.cuda.is_available() else "cpu")):
        pytest.skip("int8 is for x86 CPUs")
    run(*train("extract-classify", "model", "--lora", 2, "--precision", precision))
    trained, base, layer = weights(tmp_path / "model"), weights(bert), "encoder.layer.0.output.dense.weight"
    first, second = (trained[f"{step}.encoder.model.{layer}"] for step in ("extract", "label"))
    ranks = [torch.linalg.matrix_rank(update, atol=1e-6) for update in (first - base[layer], second - first)]
    assert ranks == [2, 2]


@toy.needs_spacy
def test_lcfs_trains_both_its_models_in_bf16(train, tmp_path):
    run(*train("lcfs", "model", "--precision", "bf16", "--epochs", 1))
    phases = [
        json.loads(line)["phase"] for line in (tmp_path / "model/metrics.jsonl").read_text().splitlines()
    ]
    assert phases == ["aspects", "sentiments"]


def test_a_vectors_file_gives_chinese_its_words(train, tmp_path):
    (tmp_path / "zh.txt").write_text("雨 1 0\n停了 0 1\n很 1 1\n高兴 2 1\n", encoding="utf-8")
    record = {"text": "雨停了，很高兴。", "pairs": [{"emotion": "很高兴", "cause": "雨停了"}]}
    (data := tmp_path / "zh.jsonl").write_text(json.dumps(record))
    more = "--train", data, "--dev", data, "--vectors", tmp_path / "zh.txt", "--epochs", 20
    run(*train("ecpe-indep", "model", *more))
    assert found(tmp_path / "model", record["text"]) == record["pairs"]
    assert "Word vectors: zh.txt" in (tmp_path / "model" / "README.md").read_text()


@pytest.mark.parametrize(("recipe", "saves"), [("extract-classify", 6), ("ecpe-inter-ce", 2)])
def test_a_resumed_run_gives_the_unbroken_runs_weights(train, tmp_path, monkeypatch, recipe, saves):
    more = ["--batch-size", 3, *["--lora", 2] * (recipe == "extract-classify")]
    run(*train(recipe, "whole", *more))
    calls, save = iter(range(1, 99)), torch.save

    def die_while_saving(state, file):
        if next(calls) == saves:
            raise KeyboardInterrupt
        save(state, file)

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(torch, "save", die_while_saving)
    run(*train(recipe, "broken", *more), status=1)
    run(*train(recipe, "broken", *more, "--resume"))
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), atol=0, rtol=0)


def test_two_ranks_train_both_steps_as_one_does(train, tmp_path, monkeypatch):
    (recipe := tmp_path / "mine.toml").write_text('extends = "ecpe-indep"\ndropout = 0.0\nlr = 1e-4')
    one, two = (("train", recipe, *train("ecpe", out, "--batch-size", 3)[2:]) for out in ("one", "two"))
    monkeypatch.setenv("ACCELERATE_USE_CPU", "1")  # a GPU rounds in another way
    run(*one)
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
    launch += ["--local-addr=127.0.0.1", "-m", "quadgen", *map(str, two)]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(launch, env=environment, capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stderr
    torch.testing.assert_close(weights(tmp_path / "two"), weights(tmp_path / "one"), atol=2e-5, rtol=0)


def test_compare_scores_recipes_on_what_they_share(bert, corpus, tmp_path):
    data = corpus("cmla")
    files = "--train", data, "--dev", data, "--test", data, "--out", tmp_path
    table = run("compare", "cmla", "ote-mtl", *files, "--base", bert, "--epochs", 1, "--seeds", 1)
    assert "| F1 on aspect and opinion terms |" in table.splitlines()[0]
    assert [line.split()[1] for line in table.splitlines()[2:]] == ["cmla", "ote-mtl"]


@pytest.mark.parametrize(
    ("recipe", "more", "message"),
    [
        ("cmla", ["--template", "nat", "--lora", 4], "cmla has no setting lora, template"),
        ("cmla", ["--precision", "bf16"], "trains in fp32"),
        ("cmla", ["--vectors", "nowhere.txt"], "nowhere.txt: no such file"),
        ("paraphrase", ["--vectors", "glove.txt"], "generative model has no setting vectors"),
    ],
)
def test_settings_that_a_system_lacks_are_refused(train, recipe, more, message):
    assert message in run(*train(recipe, "model", *more), status=1)


def test_the_wrong_base_or_data_is_refused(train, corpus, tiny_base):
    assert "is a t5 model" in run(*train("cmla", "model", "--base", tiny_base), status=1)
    for recipe, other, message in (("cmla", "ecpe", "no aspect or opinion"), ("ecpe", "cmla", "no emotion")):
        assert message in run(
            *train(recipe, "model", "--train", corpus(other), "--dev", corpus(other)), status=1
        )


def test_mistakes_in_using_a_model_are_named(learned, tmp_path):
    extractor = Extractor.from_pretrained(learned("cmla"))
    for options, message in (({"beams": 4}, "no beam search"), ({"domain": "hotel"}, "without domains")):
        with pytest.raises(QuadgenError, match=message):
            extractor.predict(["Cold soup."], **options)
    assert "not to be split" in extractor.predict(["soup " * 251], split=False)[0].skipped
    extractor.save_pretrained(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"torn")
    with pytest.raises(QuadgenError, match="is damaged"):
        Extractor.from_pretrained(tmp_path)


def test_a_user_without_spacy_is_told_what_to_run(train, monkeypatch):
    monkeypatch.setitem(sys.modules, "spacy", None)
    monkeypatch.setattr(syntax, "parser", syntax.parser.__wrapped__)
    monkeypatch.setattr(syntax, "_parse", syntax._parse.__wrapped__)
    assert "spacy download en_core_web_sm" in run(*train("csae", "model"), status=1)


def test_the_generative_path_imports_no_baseline():
    code = "import sys, quadgen.training.compare, quadgen.batch.job; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "quadgen.models.generative" in modules.split()
    assert not {"quadgen.models.baselines", "spacy"} & {*modules.split()}


@pytest.mark.parametrize("recipe", SYSTEMS)
def test_the_weights_of_format_version_2_keep_their_names_and_shapes(learned, recipe):
    stored = json.loads((Path(__file__).parents[2] / "stored" / "baseline-weights-2.json").read_text())
    shapes = {name: "x".join(map(str, weight.shape)) for name, weight in weights(learned(recipe)).items()}
    # The folder says how its encoders and tables are shaped, and so how wide CSAE's last layer is.
    own = {
        name: shape
        for name, shape in shapes.items()
        if not re.search(r"\.(model|table)\.|^tagger.output.w", name)
    }
    assert own == stored[recipe]


def test_settings_of_format_version_2_open_whole(learned, tmp_path):
    shutil.copytree(learned("cmla"), tmp_path / "model")
    shutil.copy(Path(__file__).parents[2] / "stored" / "quadgen-2.json", tmp_path / "model" / "quadgen.json")
    [review] = Extractor.from_pretrained(tmp_path / "model").predict(["Rude waiters and stale bread."])
    assert [(quad.spans[0].text, quad.confidence) for quad in review.quads[:2]] == [
        ("waiters", 0.5),
        ("bread", 0.5),
    ]
