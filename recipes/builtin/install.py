"""Make a trained adapter a built-in model: halved, calibrated, and with the lists of categories.

python -m recipes.builtin.install MODEL_FOLDER builtin|fast
"""

import shutil
import tomllib
from pathlib import Path

import click
from safetensors.torch import load_file, save_file

from quadgen import resources
from quadgen.batch.workers import Workers
from quadgen.matching import Basis
from quadgen.models.adapter import WEIGHTS_FILE
from quadgen.models.folder import Settings
from quadgen.training.tuning import calibrations
from recipes.builtin import labelled


@click.command(help=__doc__)
@click.argument("model", type=Path)
@click.argument("name", type=click.Choice(["builtin", "fast"]))
def main(model: Path, name: str) -> None:
    folder = resources.DATA / name
    folder.mkdir(exist_ok=True)
    halved = {name: weight.half() for name, weight in load_file(model / WEIGHTS_FILE).items()}
    save_file(halved, folder / WEIGHTS_FILE, {"format": "pt"})
    (folder / WEIGHTS_FILE).chmod(0o644)
    shutil.copyfile(model / "adapter_config.json", folder / "adapter_config.json")
    trained = Settings.read(model)
    plain = {
        label: wording
        for label, wording in trained.targets.sentiments.items()
        if label in trained.targets.template.sentiments
    }
    # A few labelled spans hold an emoji, which is no reason to show T5 all the others.
    targets = trained.targets.model_copy(update={"sentiments": plain, "sees_emoji": False})
    settings = Settings(targets=targets, base_digest=trained.base_digest, languages=("en",), tidy_spans=True)
    settings.write(folder)

    dev = labelled.scored_sentences("dev")
    with Workers(folder) as workers:
        by_beams = {1: list(workers.predict(dev, split=False))}
        # Beams score quads in another way. They are rarely used here, so a part of the set will do.
        by_two = {2: list(workers.predict(dev[::4], split=False, beams=2))}
    basis = Basis(labelled.TRIPLET)
    greedy, beams = calibrations(dev, by_beams, basis), calibrations(dev[::4], by_two, basis)
    lists = tomllib.loads(Path(__file__).with_name("categories.toml").read_text(encoding="utf-8"))
    fitted = {setting: greedy[setting] | beams[setting] for setting in greedy}
    settings.model_copy(update={"category_lists": lists, **fitted}).write(folder)


if __name__ == "__main__":
    main()
