from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    """The public datasets, where they lie beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public datasets are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def tiny_base(tmp_path_factory):
    """An untrained T5 and its tokenizer, to fine-tune."""
    from tests import tiny

    return tiny.save_base(tmp_path_factory.mktemp("base"))


@pytest.fixture(scope="session")
def random_model(tmp_path_factory):
    from tests import tiny

    return tiny.save_untrained(tmp_path_factory.mktemp("random"))


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A model folder that has learned the sample by heart, through the command line."""
    from quadgen.cli import main
    from tests import tiny

    base, out = tiny.save_base(tmp_path_factory.mktemp("wide"), width=64), tmp_path_factory.mktemp("tiny")
    recipe = base / "recipe.toml"
    recipe.write_text(
        "template = 'paraphrase'\ntrain_embeddings = true\nprecision = 'fp32'\nepochs = 35\nbatch_size = 8\n"
    )
    flags = {"--train": tiny.TRAIN, "--dev": tiny.TRAIN, "--base": base, "--out": out, "--lr": 0.005}
    main(
        ["train", str(recipe), *(str(part) for flag in flags.items() for part in flag)], standalone_mode=False
    )
    return out


@pytest.fixture(scope="session")
def t5_tokenizer():
    """The real tokenizer, where it is cached or the Hub can be reached."""
    from quadgen import QuadgenError
    from quadgen.models.adapter import load_tokenizer

    try:
        return load_tokenizer("google-t5/t5-small")
    except QuadgenError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def phrase_encoder():
    """The real encoder, where it is cached or the Hub can be reached."""
    from quadgen import QuadgenError
    from quadgen.topics import encoder

    try:
        return encoder.load()
    except QuadgenError as error:
        pytest.skip(str(error))
