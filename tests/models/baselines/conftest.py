from functools import cache

import pytest

from quadgen.training.recipe import Recipe
from quadgen.training.run import train
from tests.models.baselines import toy


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    return toy.save_encoder(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """The toy corpus that a recipe learns from."""
    folder = tmp_path_factory.mktemp("toy")
    files = {kind: toy.save_corpus(folder / f"{kind}.jsonl", kind) for kind in ("quads", "pairs")}
    return lambda recipe: files["pairs" if recipe.startswith("ecpe") else "quads"]


@pytest.fixture(scope="session")
def learned(tmp_path_factory, bert, corpus):
    """The folder of a recipe's model that knows its toy corpus by heart."""

    @cache
    def folder(recipe):
        out, data = tmp_path_factory.mktemp(recipe), corpus(recipe)
        epochs = 6 if recipe == "extract-classify" else 4
        settings = {"epochs": epochs, "lr": 0.005, "batch_size": 6, "dropout": 0.0, "precision": "fp32"}
        (repeated := out / "repeated.jsonl").write_text(data.read_text() * 40)
        train(Recipe.load(recipe, base=str(bert), **settings), repeated, out, dev=data)
        return out

    return folder
