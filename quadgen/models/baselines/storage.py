"""A baseline in its model folder: all its weights in one file, and a tokenizer for each of its parts."""

from importlib import import_module
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from quadgen.errors import damaged
from quadgen.models.baselines.encoder import Encoder
from quadgen.models.baselines.system import Baseline
from quadgen.models.baselines.vectors import WordVectors
from quadgen.models.folder import BaselineName, BaselineSettings
from quadgen.targets.tokenizer import read_tokenizer

_WEIGHTS_FILE = "model.safetensors"


def system_class(name: BaselineName) -> type[Baseline]:
    """`ote-mtl` is `OteMtl` in `ote_mtl.py`."""
    module = import_module(f"{__package__}.{name.replace('-', '_')}")
    return getattr(module, name.title().replace("-", ""))


def save(system: Baseline, folder: Path) -> None:
    save_file(
        {name: weight.cpu().contiguous() for name, weight in system.state_dict().items()},
        folder / _WEIGHTS_FILE,
    )
    for name, part in system.parts.items():
        part.tokenizer.backend.save(str(folder / f"tokenizer.{name}.json"), pretty=False)
    shapes = {name: part.shape() for name, part in system.parts.items()}
    system.settings.model_copy(update={"parts": shapes}).write(folder)


def load(folder: Path, settings: BaselineSettings) -> Baseline:
    try:
        parts = {
            name: (Encoder if "config" in shape else WordVectors).from_shape(
                shape, read_tokenizer(folder / f"tokenizer.{name}.json")
            )
            for name, shape in settings.parts.items()
        }
        system = system_class(settings.system)(settings, parts)
        system.load_state_dict(load_file(folder / _WEIGHTS_FILE))
    except (SafetensorError, OSError, RuntimeError, KeyError, ValueError) as error:
        raise damaged(folder, error) from error
    return system.eval()
