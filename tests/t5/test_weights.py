import json

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForSeq2SeqLM

from quadgen import QuadgenError
from quadgen.t5.inference import T5
from quadgen.t5.training import PackedT5
from quadgen.t5.weights import Shape, Weights
from tests.t5.oracle import CPU, SOURCES, TARGETS, VOCABULARY, by_transformers, stepped

SMALL = {"model_type": "t5", "vocab_size": 100, "d_model": 16, "d_kv": 4, "d_ff": 24, "num_layers": 2}
SHORT = SOURCES[:2], TARGETS[:2]


def saved(folder, config):
    """A checkpoint whose config.json says only this, as one written by hand or by another release may."""
    file = folder / "config.json"
    file.write_text(json.dumps(config))
    torch.manual_seed(0)
    AutoModelForSeq2SeqLM.from_config(AutoConfig.from_pretrained(folder)).save_pretrained(folder)
    file.write_text(json.dumps(config))
    return folder


def rewrite(folder, change):
    file = folder / "model.safetensors"
    tensors = {name: tensor.clone() for name, tensor in load_file(file).items()}
    change(tensors)
    save_file(tensors, file, metadata={"format": "pt"})


def assert_read_as_transformers_reads(folder):
    model = AutoModelForSeq2SeqLM.from_pretrained(folder).eval()
    expected = by_transformers(model, *SHORT)
    for weights in (Weights.read(folder), Weights.of(model)):
        torch.testing.assert_close(stepped(T5(weights, "fp32", CPU), *SHORT), expected, atol=2e-4, rtol=0)
    return model, expected


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"model_type": "mt5"},
        {"num_decoder_layers": None, "tie_word_embeddings": None},
        {"tie_word_embeddings": False},
        {"tie_word_embeddings": True, "scale_decoder_outputs": False},
        {"is_gated_act": True, "dense_act_fn": "gelu_new"},
        {"feed_forward_proj": "gated-gelu", "dense_act_fn": "gelu"},
        {"hidden_size": 12, "num_attention_heads": 2, "num_hidden_layers": 1, "head_dim": 8},
        *(
            {"feed_forward_proj": name}
            for name in ("gelu", "gated-relu", "gated-silu", "gated-mish", "prelu")
        ),
    ],
    ids=str,
)
def test_a_config_is_read_as_transformers_reads_it(tmp_path, settings):
    model, expected = assert_read_as_transformers_reads(saved(tmp_path, SMALL | settings))
    packed = PackedT5(model).eval()
    states = packed.decode(packed.encode(SOURCES[:1]), [[[*TARGETS[0][1:], 1]]])
    logits = model.lm_head(states[len(TARGETS[0]) - 1])[VOCABULARY]
    torch.testing.assert_close(logits.log_softmax(dim=0), expected[0], atol=2e-4, rtol=0)


@pytest.mark.parametrize("family", ["t5", "mt5"])
def test_the_defaults_are_those_of_transformers(family):
    assert Shape.of({"model_type": family}) == Shape.of(AutoConfig.for_model(family).to_dict())


@pytest.mark.parametrize("name", ["encoder.embed_tokens", "decoder.embed_tokens", "lm_head"])
def test_tied_embeddings_may_be_stored_under_any_of_their_names(tmp_path, name):
    expected = stepped(T5(Weights.read(saved(tmp_path, SMALL)), "fp32", CPU), *SHORT)
    rewrite(tmp_path, lambda tensors: tensors.update({f"{name}.weight": tensors.pop("shared.weight")}))
    torch.testing.assert_close(stepped(T5(Weights.read(tmp_path), "fp32", CPU), *SHORT), expected)


def test_the_decoder_may_have_embeddings_of_its_own(tmp_path):
    own = {"decoder.embed_tokens.weight": torch.randn(100, 16)}
    rewrite(saved(tmp_path, SMALL), lambda tensors: tensors.update(own))
    assert_read_as_transformers_reads(tmp_path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"num_layers": 3}, "the encoder has 2 layers, not 3"),
        ({"num_decoder_layers": 1}, "the decoder has 2 layers, not 1"),
        ({"d_model": 32}, r"shared has the size \(100, 16\), not \(100, 32\)"),
        ({"num_heads": 4, "d_kv": 8}, r"relative_attention_bias has the size \(32, 8\), not \(32, 4\)"),
        ({"feed_forward_proj": "gated-gelu"}, "wi_0 is missing"),
    ],
)
def test_weights_that_do_not_match_their_config_get_one_line(tmp_path, change, cause):
    (saved(tmp_path, SMALL) / "config.json").write_text(json.dumps(SMALL | change))
    with pytest.raises(QuadgenError, match=f"do not match its config.json: .*{cause}") as raised:
        Weights.read(tmp_path)
    assert str(tmp_path) in str(raised.value) and "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "is damaged"),
        ("7", "is damaged"),
        (json.dumps(SMALL | {"d_kv": 0}), "d_kv"),
        (json.dumps(SMALL | {"dense_act_fn": "rule"}), "unknown activation, rule"),
    ],
)
def test_a_damaged_config_is_named(tmp_path, text, cause):
    (saved(tmp_path, SMALL) / "config.json").write_text(text)
    with pytest.raises(QuadgenError, match=cause):
        T5(Weights.read(tmp_path), "fp32", CPU)
