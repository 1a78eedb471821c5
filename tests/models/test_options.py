import pytest

from quadgen import QuadgenError
from quadgen.models.options import Category, PredictOptions, category_list, read_categories, with_other

WANTED = (Category("price", "cost: too high or fair"), Category("set-up"))


@pytest.mark.parametrize(
    "content",
    [
        "price: cost: too high or fair\nset-up",
        "\ufeff- price : cost: too high or fair\r\n\r\n- set-up\r\nSet-up\r\n",
        "price\tcost: too high or fair\nset-up\t\n",
        "Categories:\n1. price: cost:\xa0too high or\xa0fair\n2) set-up",
        'Name\tDescription\nprice\t"cost: too high or fair"\nset-up\t\n',
    ],
)
def test_a_list_reads_alike_however_it_was_saved(tmp_path, content):
    (tmp_path / "list.txt").write_bytes(content.encode())
    assert read_categories(tmp_path / "list.txt") == WANTED


@pytest.mark.parametrize(
    "content",
    [
        'price,"cost, value"\nset-up,\n',
        "Our list;\r\n;\r\nCategory;Description\r\nprice;cost, value\r\nset-up;\r\n",
        'description,name,owner\n"cost, value",**price**,Ann\n,set-up,Bo\n',
        'category\n"price: cost, value"\nset-up\n',
    ],
)
def test_a_spreadsheet_has_names_and_descriptions(tmp_path, content):
    (tmp_path / "list.csv").write_bytes(content.encode())
    assert read_categories(tmp_path / "list.csv") == (Category("price", "cost, value"), Category("set-up"))


def test_an_open_quote_does_not_swallow_the_names_below(tmp_path):
    (tmp_path / "list.csv").write_text('price,"cost\nset-up,\n')
    with pytest.raises(QuadgenError, match="quote marks"):
        read_categories(tmp_path / "list.csv")


def test_python_takes_lines_or_a_mapping():
    assert category_list(["price: cost: too high or fair", "set-up"]) == WANTED
    assert category_list({"price": "cost: too high or fair", "set-up": ""}) == category_list(WANTED) == WANTED


@pytest.mark.parametrize(
    ("categories", "cause"),
    [
        ("price", "a list of names"),
        ([], "from 1 to"),
        ([3], "not text"),
        ([": cost"], "no name"),
        (["Hardware: screen", "Hardware: keys"], "given twice"),
    ],
)
def test_a_wrong_list_is_refused(categories, cause):
    with pytest.raises(QuadgenError, match=cause):
        category_list(categories)


def test_other_is_added_once():
    assert with_other(WANTED)[-1].name == "other"
    assert with_other((Category("Other"), *WANTED)) == (Category("Other"), *WANTED)


@pytest.mark.parametrize(
    "options",
    [
        {"beams": 0},
        {"beams": 2.5},
        {"beams": 10**6},
        {"min_confidence": 50},
        {"min_confidence": float("nan")},
        {"min_confidence": "0.5"},
        {"split": "no"},
        {"domain": ["hotel"]},
        {"domain": "hotel", "categories": WANTED},
    ],
)
def test_a_wrong_option_is_refused(options):
    with pytest.raises(QuadgenError):
        PredictOptions(**options)
