"""Make a trained adapter the built-in model: in half precision, and without its base's tokenizer.

python -m recipes.builtin.install MODEL_FOLDER
"""

import shutil
from pathlib import Path

import click
from safetensors.torch import load_file, save_file

from quadgen.adapter import WEIGHTS_FILE
from quadgen.hub import BUILT_IN_FOLDER
from quadgen.model_folder import SETTINGS_FILE


@click.command(help=__doc__)
@click.argument("model", type=Path)
def main(model: Path) -> None:
    BUILT_IN_FOLDER.mkdir(exist_ok=True)
    halved = {name: weight.half() for name, weight in load_file(model / WEIGHTS_FILE).items()}
    save_file(halved, BUILT_IN_FOLDER / WEIGHTS_FILE, {"format": "pt"})
    for name in ("adapter_config.json", SETTINGS_FILE):
        shutil.copyfile(model / name, BUILT_IN_FOLDER / name)


if __name__ == "__main__":
    main()
