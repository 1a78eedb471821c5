import os
from pathlib import Path

import pytest

from quadgen.models.folder import Settings
from quadgen.quads import Schema
from quadgen.targets.format import TargetFormat
from quadgen.targets.template import Template


@pytest.fixture
def stub_model(tmp_path_factory, monkeypatch):
    """A model folder without weights, which the processes that a test starts will run with a stand-in."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent / "stub"), prepend=os.pathsep)
    folder = tmp_path_factory.mktemp("stub")
    schema = Schema(categories=("food",), sentiments=("positive",))
    Settings(targets=TargetFormat.fit(Template.load("paraphrase"), schema)).write(folder)
    return folder
