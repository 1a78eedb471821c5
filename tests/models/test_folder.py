import shutil
from pathlib import Path

import pytest

from quadgen import Extractor
from tests import tiny


def test_settings_of_format_version_1_open_whole(tmp_path):
    shutil.copy(
        Path(__file__).parents[1] / "stored" / "quadgen-1.json", tiny.save_base(tmp_path) / "quadgen.json"
    )
    settings = Extractor.from_pretrained(tmp_path).settings
    assert (settings.schema.categories, settings.schema.sentiments) == (("FOOD#QUALITY",), ("Positive",))
    assert settings.targets.prompt("OACS") == ["[OT]", "[AT]", "[AC]", "[SP]"]
    assert (settings.beams, settings.targets.lowercase) == (3, True)
    assert [settings.calibration(beams)(0.5) for beams in (1, 3)] == pytest.approx([0.2689, 0.5], abs=1e-4)
