import pytest

from quadgen import QuadgenError, resources
from quadgen.training.recipe import Recipe
from tests.training.commands import refusal, run


@pytest.fixture
def load(tmp_path):
    def from_text(text, **flags):
        (tmp_path / "mine.toml").write_text(text)
        return Recipe.load(tmp_path / "mine.toml", **flags)

    return from_text


def test_a_file_of_changes_changes_only_those(load, caplog):
    assert load("epochs = 3").model_dump() == Recipe.load().model_dump() | {"epochs": 3}
    assert "changes the default recipe" in caplog.text


@pytest.mark.parametrize("choice", [{"template": "nat"}, {"base": "some/t5"}, {"system": "cmla"}])
def test_a_file_that_chooses_its_model_stands_alone(load, choice):
    [(name, value)] = choice.items()
    documented = {"template": "paraphrase", "base": "google-t5/t5-small", "batch_size": 16, "beams": None}
    expected = documented | {"epochs": 3, "teach_no_opinion": False, "keep_by_share": False} | choice
    assert load(f'{name} = "{value}"\nepochs = 3').model_dump(include=set(expected)) == expected


@pytest.mark.parametrize("flags", [{"base": "some/t5"}, {"lora": 8}])
@pytest.mark.parametrize("start", ["", 'extends = "dlo"', 'template = "nat"', 'extends = "csae"'])
def test_the_users_own_learning_rate_survives_flags(load, start, flags):
    assert load(f"{start}\nlr = 1e-4", **flags).lr == 1e-4


def test_a_file_may_extend_another_but_not_itself(load, tmp_path):
    (tmp_path / "parent.toml").write_text('extends = "dlo"\nlr = 0.5')
    recipe = load(f"extends = '{tmp_path / 'parent.toml'}'\nbase = 'some/t5'")
    assert (recipe.template, recipe.base, recipe.lr) == ("marker", "some/t5", 0.5)
    with pytest.raises(QuadgenError, match="extends itself"):
        load(f"extends = '{tmp_path / 'mine.toml'}'")


@pytest.mark.parametrize(
    "text",
    [
        "train_embeddings = true\nlora = 4",
        'train_embeddings = true\nlora = 4\nextends = "extract-classify"',
        "negatives = { recombined = 1 }",
        'keep_by_share = true\nextends = "paraphrase"',
        'keep_by_share = true\nextends = "seq2path"',
        'order_choice = "sentence"\ntemplate = "marker"',
    ],
)
def test_a_setting_with_no_effect_is_refused(load, text):
    with pytest.raises(QuadgenError, match=f"^{text.split()[0]} has no effect"):
        load(text)


def test_embeddings_are_refused_where_the_base_brings_lora(flags, tmp_path):
    run(flags("first", "--lora", 2, "--epochs", 1))
    (mine := tmp_path / "mine.toml").write_text("train_embeddings = true")
    assert "no effect with LoRA" in refusal(flags("second", mine, "--base", tmp_path / "first"))


def test_a_flag_may_idle_a_built_in_recipes_setting():
    assert Recipe.load(beams=1).beams == 1
    assert Recipe.load("ilo", orders="AOSC").orders == ("AOSC",)


@pytest.mark.parametrize("name", resources.names(resources.RECIPES))
def test_a_copy_of_a_built_in_recipe_is_that_recipe(load, name):
    text = (resources.RECIPES / f"{name}.toml").read_text(encoding="utf-8")
    assert load(text).model_dump() == Recipe.load(name).model_dump()


def test_the_learning_rate_suits_the_model():
    assert Recipe.load("dlo").learning_rate(768) == 1e-4
    assert Recipe.load("dlo", base="google-t5/t5-small").learning_rate(512) == 1e-3
    assert Recipe.load("dlo", lora=8).learning_rate(768) == 1.5e-3
    assert Recipe.load("dlo", lora=8, lr=0.5).learning_rate(768) == 0.5


def test_all_of_a_recipes_faults_are_reported(tmp_path):
    (tmp_path / "mine.toml").write_text("epochs = 0\nepoks = 3")
    with pytest.raises(QuadgenError, match=r"(?s)epochs: .*greater than 0.*epoks: no such setting"):
        Recipe.load(tmp_path / "mine.toml")
