import csv
from dataclasses import replace
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quadgen import Quad, QuadgenError, Review, Span
from quadgen.formats import check_writable, read_labelled, read_reviews, write_reviews
from quadgen.formats.tables import xlsx
from quadgen.quads import ELEMENTS

TABLES = ["csv", "tsv", "xlsx", "parquet"]
COLD = Quad(Span("soup", 4, 8), "food quality", Span("cold", 13, 17), "negative", 0.97)
IMPLICIT = Quad(None, "service", None, "neutral", 0.5)
AWKWARD = ["=1+1", "'=x", "-5", "'-5", "+1", "@a", "\t", "\r\n", '"', ",", ";", "\0", "\x1b", "none", "NA"]
AWKWARD += ["007", "😀", "_x000D_", "<r>", "</r>", "&", " ", "soup", "\ufeff", "\uffff"]
awkward_text = st.lists(st.sampled_from(AWKWARD), max_size=4).map("".join)


def round_trip(reviews, path):
    write_reviews(reviews, path)
    return read_labelled(path)


def csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@st.composite
def predictions(draw):
    elements = draw(
        st.sampled_from([ELEMENTS, ELEMENTS[1:], ELEMENTS[::2], ("aspect", "opinion", "sentiment")])
    )
    names = draw(st.sets(st.sampled_from(["id", "Category", "row", "text", "input_row", "=x", "Review"])))
    reviews = []
    for row in range(draw(st.integers(1, 4))):
        prefix = draw(awkward_text)
        words = draw(st.sampled_from(["soup", "=1", "none", "-", "007"]))
        span = st.sampled_from([None, Span(words, len(prefix), len(prefix + words))])
        labels = {"aspect": span, "opinion": span, "category": st.just("a#b"), "sentiment": st.just("+")}
        quad = st.builds(Quad, **{e: labels[e] for e in elements}, elements=st.just(elements))
        quads = draw(st.none() | st.lists(quad, max_size=2))
        skipped = None if quads is not None else draw(st.sampled_from([None, "too long"]))
        fields = {name: draw(awkward_text) for name in sorted(names)}
        reviews.append(Review(prefix + words * bool(quads), quads, row, fields, skipped))
    return reviews


@pytest.mark.parametrize("suffix", [*TABLES, "json", "jsonl"])
@settings(max_examples=40)
@given(reviews=predictions())
def test_what_was_written_reads_back_the_same(tmp_path_factory, suffix, reviews):
    assert round_trip(reviews, tmp_path_factory.getbasetemp() / f"round.{suffix}") == reviews


def test_the_table_has_the_users_columns_and_then_a_row_a_quad(saved, tmp_path):
    source = saved("in.csv", "id,Review Text,Sentiment\n007,The soup was cold.,-1\n8,=Hi there,@a\n9,你好,\n")
    first, second, third = read_reviews(source)
    results = [
        replace(first, quads=[COLD, IMPLICIT]),
        replace(second, quads=[]),
        replace(third, skipped="script"),
    ]
    assert round_trip(results, tmp_path / "out.csv") == results
    assert [",".join(cells) for cells in csv_rows(tmp_path / "out.csv")] == [
        "id,Review Text,input_Sentiment,row,aspect,category,opinion,sentiment,confidence,evidence,"
        "aspect_start,aspect_end,opinion_start,opinion_end,skipped",
        "007,The soup was cold.,-1,0,soup,food quality,cold,negative,0.97,,4,8,13,17,",
        "007,The soup was cold.,-1,0,,service,,neutral,0.5,,,,,,",
        "8,'=Hi there,'@a,1,,,,none,,,,,,,",
        "9,你好,,2,,,,,,,,,,,script",
    ]


@pytest.mark.parametrize("quads", [[], [COLD]])
@pytest.mark.parametrize("column", ["Cons", "opinion"])
def test_a_chosen_review_column_is_found_again(saved, tmp_path, column, quads):
    source = saved("in.csv", f"Review,{column}\nWe liked it all.,The soup was cold.\n")
    results = [replace(review, quads=quads) for review in read_reviews(source, text_column=column)]
    assert round_trip(results, tmp_path / "out.csv") == results


def test_another_tools_labels_pass_through(saved, tmp_path):
    (review,) = read_reviews(saved("in.csv", "row,text,category,sentiment,confidence\nA,Fine,b,c,d\n"))
    write_reviews([review], tmp_path / "out.csv")
    header, cells = csv_rows(tmp_path / "out.csv")
    assert header[:6] == ["input_row", "text", "input_category", "input_sentiment", "input_confidence", "row"]
    assert cells[:6] == ["A", "Fine", "b", "c", "d", "0"]


def test_keys_and_types_that_differ_between_rows(tmp_path):
    fields = [{"a": 1, "b": "x"}, {"a": "one", "c": {"k": [1]}, "d": None}, {"a": 10**30, "d": 2, "e": True}]
    reviews = [Review("Fine", [], row, each) for row, each in enumerate(fields)]
    assert round_trip(reviews, tmp_path / "out.parquet") == reviews
    assert [list(review.fields.values()) for review in round_trip(reviews, tmp_path / "out.csv")] == [
        ["1", "x", "", "", ""],
        ["one", "", '{"k": [1]}', "", ""],
        [str(10**30), "", "", "2", "true"],
    ]


def test_parquet_columns_keep_their_types(tmp_path):
    table = pa.table(
        {
            "at": pa.array([1_700_000_000_123_456_789, None], pa.timestamp("ns", "Europe/Oslo")),
            "text": ["Fine", "Cold"],
            "price": pa.array([Decimal("1.50"), None], pa.decimal128(12, 4)),
            "score": pa.array([0.1, None], pa.float32()),
            "id": pa.array([2**64 - 1, 1], pa.uint64()),
            "stars": pa.array([5, None], pa.int8()),
            "never": pa.array([None, None], pa.date32()),
            "tags": [["a"], []],
            "shop": [{"town": "Oslo"}, None],
            "votes": pa.array([[("up", 1)], []], pa.map_(pa.string(), pa.int16())),
            "kind": pa.array(["a", "a"]).dictionary_encode(),
            "confidence": pa.array([1, 2], pa.int16()),
        }
    )
    pq.write_table(table, tmp_path / "in.parquet")
    write_reviews(read_reviews(tmp_path / "in.parquet"), tmp_path / "out.parquet")
    write_reviews(read_labelled(tmp_path / "out.parquet"), tmp_path / "again.parquet")
    expected = pq.read_table(tmp_path / "in.parquet").rename_columns({"confidence": "input_confidence"})
    for name in ("out.parquet", "again.parquet"):
        assert pq.read_table(tmp_path / name, columns=expected.column_names).equals(expected)


def test_a_partitioned_folder_gives_its_columns_back(tmp_path):
    table = pa.table({"text": ["Fine", "Cold", "Slow"], "shop": ["007", "a/b c", None]})
    pq.write_to_dataset(table, tmp_path, partition_cols=["shop"])
    (tmp_path / "_SUCCESS").touch()
    found = {review.text: review.fields["shop"] for review in read_reviews(tmp_path)}
    assert found == {"Fine": "007", "Cold": "a/b c", "Slow": None}


def test_a_folder_of_parquet_files_is_one_table(tmp_path):
    reviews = [Review("The soup was cold.", [COLD, IMPLICIT], row) for row in range(2)]
    write_reviews(reviews[1:], tmp_path / "a.parquet")
    write_reviews(reviews[:1], tmp_path / "b.parquet")
    assert read_labelled(tmp_path) == reviews


def test_a_workbook_holds_no_formula_or_link(tmp_path):
    write_reviews(
        [Review("=1+1", [], 0, {"=A1": "{=A2}", "site": "http://a.example"})], tmp_path / "out.xlsx"
    )
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active for cell in row]
    assert not any(cell.data_type == "f" or cell.hyperlink for cell in cells)
    assert {"=1+1", "=A1", "{=A2}"} <= {cell.value for cell in cells}


def test_what_is_too_long_for_a_cell_or_a_sheet_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(xlsx, "MAX_ROWS", 3)
    reviews = [
        Review("a" * 32_767 + " " * 32_767 + "b", None, 0, {"note": "😀" * 20_000}, "too long"),
        Review("The soup was cold.", [COLD, IMPLICIT, COLD], 1, {"note": ""}),
    ]
    assert round_trip(reviews, tmp_path / "out.xlsx") == reviews
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    assert [sheet.max_row for sheet in book] == [3, 3]
    assert max(len(str(cell.value).encode("utf-16-le")) for cell in book.active[2]) == 2 * xlsx.MAX_CELL


@pytest.mark.parametrize("suffix", [*TABLES, "jsonl"])
def test_half_an_emoji(tmp_path, suffix):
    text = "Nice " + chr(0xD83D)
    (review,) = round_trip([Review(text, [], fields={"tags": [text], text: 1})], tmp_path / f"out.{suffix}")
    assert review.text == (text if suffix == "jsonl" else "Nice \ufffd")


@pytest.mark.parametrize("suffix", [*TABLES, "json"])
def test_no_reviews(tmp_path, suffix):
    assert round_trip([], tmp_path / f"out.{suffix}") == []


def test_a_table_refuses_two_tasks_at_once(tmp_path):
    with pytest.raises(QuadgenError, match="one table cannot hold both"):
        write_reviews([Review("a", [COLD, replace(COLD, elements=ELEMENTS[:2])])], tmp_path / "out.csv")


def test_an_unknown_suffix_is_refused():
    check_writable("OUT.XLSX")
    with pytest.raises(QuadgenError, match=r"\.jsonl, \.json, \.csv"):
        check_writable("out.xls")


@pytest.mark.parametrize("suffix", [*TABLES, "jsonl"])
def test_evidence_reads_back_with_its_place(tmp_path, suffix):
    quad = Quad(Span("soup", 16, 20), "food", None, "negative", evidence=Span("Cold soup.", 11, 21))
    quads = [quad, replace(IMPLICIT, evidence=Span("-", 22, 23)), IMPLICIT]
    reviews = [Review("Cold soup. Cold soup. -", quads, 0, {"evidence": "a photo"})]
    (review,) = round_trip(reviews, tmp_path / f"out.{suffix}")
    assert [review] == reviews
    assert [each.evidence for each in review.quads] == [each.evidence for each in quads]


def test_a_retyped_header_keeps_the_evidence_and_nan_is_no_confidence(saved):
    content = (
        "Text,Row,Aspect,Sentiment,Confidence,Evidence,Skipped\nCold soup.,0,soup,negative,NaN,Cold soup.,\n"
    )
    (review,) = read_labelled(saved("retyped.csv", content))
    assert (review.quads[0].evidence, review.quads[0].confidence) == (Span("Cold soup.", 0, 10), None)


def test_the_users_evidence_column_in_a_table_of_0_3_1(saved):
    own = "row,aspect,category,opinion,sentiment,confidence,aspect_start,aspect_end,opinion_start,opinion_end"
    content = f"text,evidence,input_evidence,{own},skipped\nCold soup.,soup,b,0,soup,food,,negative,,5,9,,,\n"
    (review,) = read_labelled(saved("old.csv", content))
    assert (review.fields, review.quads[0].evidence) == ({"evidence": "soup", "input_evidence": "b"}, None)
