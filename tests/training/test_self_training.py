import pytest
import torch

from quadgen.formats import read_labelled
from quadgen.targets.sentences import IndexedQuad, Sentence
from quadgen.text import View
from quadgen.training import generative_run
from quadgen.training.loop import Phase
from quadgen.training.methods import self_training
from quadgen.training.methods.self_training import Unlabelled
from quadgen.training.task import Generation
from tests import tiny
from tests.training.commands import metrics, on_two_ranks, refusal, run, weights

RAW = [f"The {dish} was {word}." for dish in ("soup", "bread", "wine") for word in ("hot", "big", "fine")]


@pytest.fixture
def raw(tmp_path):
    (tmp_path / "raw.txt").write_text("\n".join(RAW), encoding="utf-8")
    return "--unlabelled", tmp_path / "raw.txt"


@pytest.fixture
def labelled_texts(monkeypatch):
    """The sentences that a run asks its model to label."""
    texts, labelled_by = [], Unlabelled.labelled_by

    def spy(raw, label, *rest):
        return labelled_by(
            raw, lambda views: texts.extend(" ".join(v.words) for v in views) or label(views), *rest
        )

    monkeypatch.setattr(Unlabelled, "labelled_by", spy)
    return texts


@pytest.fixture
def sure_labels(monkeypatch):
    """An untrained model may find nothing, so every sentence of the right length gets this quad."""
    found = {IndexedQuad((1, 2), "food quality", (3, 4), "positive"): 0.9}

    def decode(_, sentences, beams, min_shares):
        return [[found if len(words) > 3 else {} for words in sentences] for _ in min_shares]

    monkeypatch.setattr(generative_run.Decoder, "decode", decode)


def test_the_least_doubtful_half_is_trusted_and_silence_stays_as_rare_as_in_the_gold():
    first, second = IndexedQuad(opinion=(0, 1)), IndexedQuad(opinion=(1, 2))
    labels = {
        "a": {first: 0.99, second: 0.3},
        "b": {second: 0.8, first: 0.9},
        "c": {},
        "d": {first: 0.7},
        "e": {},
        "f": {first: 0.4},
    }
    gold = [Sentence(View.of("x"), quads) for quads in ([first], [first], [])]
    kept = Unlabelled(list(map(View.of, labels))).trusted(list(labels.values()), gold)
    assert [(*s.view.words, s.quads) for s in kept] == [("b", [first, second]), ("d", [first]), ("c", [])]


def test_self_training_has_half_the_epochs_and_a_third_of_the_rate():
    phase = self_training.phase_after(Phase("training", epochs=5, lr=0.003, seed=7))
    assert (phase.epochs, phase.lr, phase.seed) == (3, pytest.approx(0.001), 7)


@pytest.mark.usefixtures("sure_labels")
def test_labelled_dev_repeated_and_foreign_sentences_are_left_out(flags, tmp_path, labelled_texts):
    known = [review.text for review in read_labelled(tiny.TRAIN)[:5]]
    foreign = "Die Suppe war leider kalt und der Kellner war ausgesprochen unfreundlich."
    texts = [*(text.upper() for text in known), foreign, "The wine was hot.", "the wine was HOT"]
    (tmp_path / "raw.txt").write_text("\n".join(texts), encoding="utf-8")
    run(flags("model", "paraphrase", "--epochs", 1, "--unlabelled", tmp_path / "raw.txt"))
    assert [text.lower().rstrip(" .") for text in labelled_texts] == ["the wine was hot"]


@pytest.mark.usefixtures("sure_labels")
def test_a_long_file_is_sampled_and_the_run_says_so(flags, tmp_path, raw, labelled_texts):
    (tmp_path / "few.toml").write_text('extends = "paraphrase"\nmax_unlabelled = 4')
    assert "Using 4 sentences" in run(flags("model", tmp_path / "few.toml", "--epochs", 1, *raw))
    assert len(labelled_texts) == 4


@pytest.mark.parametrize(("scores", "kept"), [([50, 50, 60], 3), ([50, 90, 10], 2)])
@pytest.mark.usefixtures("sure_labels")
def test_the_first_model_stays_if_the_raw_sentences_harm_it(flags, tmp_path, raw, monkeypatch, scores, kept):
    name, seen = "encoder.block.0.layer.0.SelfAttention.k.weight", []

    def dev_score(task):
        seen.append(task.t5.model.state_dict()[name].to("cpu", copy=True))
        return scores[len(seen) - 1]

    monkeypatch.setattr(Generation, "dev_score", dev_score)
    messages = run(flags("model", "paraphrase", *raw))
    saved = weights(tmp_path / "model")[name]
    assert [epoch for epoch, weight in enumerate(seen, 1) if torch.equal(weight, saved)] == [kept]
    assert ("lowered dev F1" in messages) == (kept == 2)
    assert ("Raw sentences" in (tmp_path / "model" / "README.md").read_text()) == (kept == 3)


@pytest.mark.parametrize("recipe", ["default", "seq2path", "ilo", "mvp"])
@pytest.mark.usefixtures("sure_labels")
def test_each_later_epoch_has_all_the_gold_and_a_share_of_the_rest(flags, tmp_path, raw, recipe):
    run(flags("model", recipe, "--epochs", 3, *raw))
    sizes = {line["phase"]: line["examples"] for line in metrics(tmp_path / "model")}
    assert sizes["self-training"] == sizes["training"] + 2 * (5 if recipe == "mvp" else 1)


@pytest.mark.parametrize(("stop_at", "labelled_again"), [(4, 4 + 1), (6, 0)])
@pytest.mark.usefixtures("sure_labels")
def test_a_stopped_run_keeps_its_labels_and_ends_as_an_unbroken_one(
    flags, tmp_path, raw, monkeypatch, labelled_texts, stop_at, labelled_again
):
    monkeypatch.setattr(self_training, "_SENTENCES_A_CHECKPOINT", 4)
    run(flags("whole", "paraphrase", *raw))
    calls, save = iter(range(1, 99)), torch.save

    def die_while_saving(state, file):
        if next(calls) == stop_at:
            raise KeyboardInterrupt
        save(state, file)

    monkeypatch.setattr(torch, "save", die_while_saving)
    refusal(flags("broken", "paraphrase", *raw))
    assert "differs from this one in: unlabelled" in refusal(flags("broken", "paraphrase", "--resume"))
    labelled_texts.clear()
    run(flags("broken", "paraphrase", *raw, "--resume"))
    assert len(labelled_texts) == labelled_again
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), atol=0, rtol=0)


def test_two_ranks_share_the_mining_and_the_labelling(flags, tmp_path, raw, tiny_model):
    more = "paraphrase", "--base", tiny_model, "--epochs", 1, "--verdict", "--beams", 2, *raw
    run(flags("one", *more))
    on_two_ranks(flags("two", *more))
    one, two = metrics(tmp_path / "one"), metrics(tmp_path / "two")
    assert [line["phase"] for line in two][-1] == "self-training"
    assert [line["loss"] for line in two] == pytest.approx([line["loss"] for line in one], rel=1e-3)


def test_bad_raw_input_is_refused_before_training(flags, tmp_path, raw):
    assert "no sentence to learn from" in refusal(flags("model", "--unlabelled", tmp_path / "train.jsonl"))
    assert "missing.csv" in refusal(flags("model", "--unlabelled", tmp_path / "missing.csv"))
    assert "cannot learn from --unlabelled" in refusal(flags("model", "extract-classify", *raw))
    assert not (tmp_path / "model").exists()
