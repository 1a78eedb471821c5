import json
import re
import shutil

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from quadgen import QuadgenError
from quadgen.models import pretrained
from quadgen.models.adapter import Adapter
from quadgen.models.baselines.encoder import Encoder
from tests import tiny
from tests.models.baselines import toy


@pytest.fixture
def base(tiny_base, tmp_path):
    return shutil.copytree(tiny_base, tmp_path / "base")


def test_no_kernel_is_fetched(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(
        transformers.PreTrainedModel,
        "set_use_kernels",
        lambda _, use, *rest: asked.append(use),
        raising=False,
    )
    pretrained.load_model(tiny.save_base(tmp_path / "flan", "flan"))
    Encoder.pretrained(str(toy.save_encoder(tmp_path / "bert")))
    assert asked == [False, False]


@pytest.mark.parametrize("change", [{"d_ff": 48}, {"num_layers": 3}, {"num_layers": 1}])
def test_weights_that_do_not_match_their_config_are_refused(base, change):
    config = json.loads((base / "config.json").read_text())
    (base / "config.json").write_text(json.dumps(config | change))
    with pytest.raises(QuadgenError, match=f"{re.escape(str(base))} do not match its config"):
        pretrained.load_model(base)


def test_the_tied_embedding_may_be_stored_under_any_of_its_names(base):
    weights = load_file(base / "model.safetensors")
    table = weights["decoder.embed_tokens.weight"] = weights.pop("shared.weight").clone()
    save_file(weights, tmp := base / "renamed")
    tmp.replace(base / "model.safetensors")
    model = pretrained.load_model(base)
    assert torch.equal(model.encoder.embed_tokens.weight, table) and torch.equal(model.lm_head.weight, table)


def test_cut_off_weights_are_refused(base):
    (base / "model.safetensors").write_bytes((base / "model.safetensors").read_bytes()[:5000])
    with pytest.raises(QuadgenError, match=f"{re.escape(str(base))} is damaged"):
        pretrained.load_model(base)


@pytest.mark.parametrize("text", ["[" * 100_000, "{", "[1]"], ids=["deep", "cut off", "a list"])
@pytest.mark.parametrize(
    ("name", "load"), [("config.json", pretrained.load_model), ("adapter_config.json", Adapter.find)]
)
def test_a_malformed_config_is_named(base, name, load, text):
    (base / name).write_text(text)
    (base / "adapter_model.safetensors").touch()
    with pytest.raises(QuadgenError, match=rf"\A{re.escape(str(base / name))} is damaged .*again\.\Z"):
        load(base)
