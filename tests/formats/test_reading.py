import io
import json
import logging
import sys
from datetime import date

import openpyxl
import pytest

from quadgen import QuadgenError
from quadgen.formats import read_labelled, read_reviews

SOUP, WAIT = "The soup was cold, sadly.", "We waited forever; never again."
CLEAN = f'id,Review,Review Text\n007,5,"{SOUP}"\nNA,1,{WAIT}\n'
EXPECTED = [(SOUP, {"id": "007", "Review": "5"}), (WAIT, {"id": "NA", "Review": "1"})]


def read(path, **options):
    return [(review.text, review.fields) for review in read_reviews(path, **options)]


def texts(path, **options):
    return [review.text for review in read_reviews(path, **options)]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        f'sep=;\nid;Review;Review Text\n007;5;{SOUP}\nNA;1;"{WAIT}"',
        f"id\tReview\tReview Text\n007\t5\t{SOUP}\nNA\t1\t{WAIT}\n",
        f'id, Review, Review Text\n007, 5, "{SOUP}"\nNA, 1, {WAIT}\n',
        "Reviews\n\n" + CLEAN,
        "Spring export,,\nReport:,Reviews,\n,,\n" + CLEAN,
        "About,Review,\n" + CLEAN,
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",\n").replace("Text,", "Text"),
        CLEAN.replace("\nNA", "\n,,\n  \nNA") + ",,\n\n",
        CLEAN.replace("\nNA", "\nid,Review,Review Text\nNA"),
    ],
)
@pytest.mark.parametrize("name", ["reviews.CSV", "reviews.txt"])
def test_a_table_however_it_was_saved(saved, name, content):
    assert read(saved(name, content)) == EXPECTED


@pytest.mark.parametrize(
    ("content", "column"),
    [
        (f"Review,Verbatim\n4.0 out of 5 stars,{WAIT}", "Verbatim"),
        (f"Review Title,reviewText,reviewerName\nA very long wait,{WAIT},A B C", "reviewText"),
        (f"Review,Review Text\nA very long wait,{WAIT}", "Review Text"),
        (f"when,What did you think of your visit?\n2025-01-02,{WAIT}", "What did you think of your visit?"),
        (f",product,comments\n0,The big blue tea pot,{WAIT}", "comments"),
    ],
)
def test_the_review_column_is_found_and_named(saved, caplog, content, column):
    with caplog.at_level(logging.INFO, "quadgen"):
        assert texts(saved("reviews.csv", content)) == [WAIT]
    assert f'the column "{column}"' in caplog.text


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Pros,Cons", f"{WAIT},{WAIT}"),
        ("Review,Comment", f"{WAIT},{WAIT}"),
        ("Text,Review", f"{WAIT},{WAIT}"),
        ("Review,id", "5,1"),
        ("Comments,Cons", f",{WAIT}"),
        ("1,The soup was cold.", f"2,{WAIT}"),
    ],
)
def test_an_unclear_review_column_is_asked_for(saved, header, row):
    path = saved("reviews.csv", f"{header}\n{row}\n")
    first, second = header.split(",")
    with pytest.raises(QuadgenError, match=f'--text-column. The columns are "{first}", "{second}"'):
        read(path)
    assert texts(path, text_column=second.upper()) == [row.split(",")[1]]
    with pytest.raises(QuadgenError, match='no column "nope"'):
        read(path, text_column="nope")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("9,2,Cold, sadly", "4 cells where the header has 3"),
        ("9,2,Cold,", "4 cells"),
        ("9,Cold", "2 cells"),
        ('9,2,"Cold', "quote mark"),
        ('9,2,"Cold" soup', "quote mark"),
    ],
)
def test_a_malformed_row_is_named_by_its_line(saved, row, cause):
    with pytest.raises(QuadgenError, match=f"line 6: .*{cause}"):
        read(saved("reviews.csv", f'{CLEAN}8,3,"Two\nlines"\n{row}\n10,4,Fine\n'))


@pytest.mark.parametrize("header", ["name,text", "who,what"])
def test_a_wide_first_row_does_not_pass_for_the_header(saved, header):
    with pytest.raises(QuadgenError, match="line 2: the row has 3 cells"):
        read(saved("reviews.csv", f"{header}\nal,good, slow\nbo,{WAIT}\ncy,{WAIT}\n"))


@pytest.mark.parametrize("lookalike", ["Feedback, please", "Comments"])
@pytest.mark.parametrize(("name", "header"), [("r.txt", ""), ("r.csv", "review\n"), ("r.csv", "Antwort\n")])
def test_a_review_that_looks_like_a_header_is_a_review(saved, name, header, lookalike):
    lines = [WAIT, "We will not be back.", lookalike, SOUP, SOUP, WAIT]
    assert texts(saved(name, header + "\n".join(lines))) == lines


def test_empty_repeated_and_huge_reviews_each_give_a_record(saved):
    huge = "word " * 100_000
    path = saved("reviews.csv", f'id,text\n1,\n2,{huge}\n3," a\r\nb "\n3," a\r\nb "\n')
    assert texts(path) == ["", huge, " a\r\nb ", " a\r\nb "]
    assert [review.row for review in read_reviews(path)] == [0, 1, 2, 3]


def test_columns_with_the_same_name_or_none_keep_their_values(saved):
    assert read(saved("r.csv", ",n,n,text\n0,1,2,Fine\n")) == [
        ("Fine", {"column 1": "0", "n": "1", "n (column 3)": "2"})
    ]


def test_a_single_column_needs_no_quotes(saved):
    assert texts(saved("r.csv", f'review\n{SOUP}\n\n"{WAIT}"\n\n')) == [SOUP, "", WAIT]


def test_tab_separated_text_needs_no_quotes(saved):
    assert texts(saved("r.tsv", 'id\ttext\n1\t"Fresh" fish\n2\t"Never\n')) == ['"Fresh" fish', '"Never']


def test_plain_text_lines_up_with_its_results(saved):
    lines = ["Good, cheap", "", '"Fresh", they said', "[5/5] Review: fine\tby me"]
    assert texts(saved("r.txt", "\n".join(lines) + "\n\n")) == lines


@pytest.mark.parametrize("content", [CLEAN, f"{SOUP}\n{WAIT}\n", json.dumps([SOUP, WAIT])])
def test_standard_input(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    assert texts("-") == [SOUP, WAIT]


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 4), ("utf-16", 1)])
def test_another_encoding_is_suggested_and_then_read(saved, encoding, line):
    path = saved("r.csv", CLEAN + "3,4,Nice café\n", encoding)
    with pytest.raises(QuadgenError, match=f"line {line}: .*--encoding {encoding}"):
        read(path)
    assert texts(path, encoding=encoding)[-1] == "Nice café"
    with pytest.raises(QuadgenError, match="no encoding 'ansi-7'"):
        read(path, encoding="ansi-7")


RECORDS = [{"id": "007", "body": SOUP, "tags": ["a"]}, {"id": 8, "body": None}, {"stars": 5}]


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(map(json.dumps, RECORDS)),
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
        json.dumps({"count": 3, "reviews": RECORDS}),
    ],
)
def test_json_keeps_its_types_and_keys(saved, content):
    expected = [(SOUP, {"id": "007", "tags": ["a"]}), ("", {"id": 8}), ("", {"stars": 5})]
    assert read(saved("r.json", content)) == expected


def test_a_long_json_array_is_streamed_with_its_lines(saved):
    content = json.dumps([{"text": f"Review {n}"} for n in range(9000)], indent=1)
    reviews = read_reviews(saved("r.json", content[:-5]))
    assert [next(reviews).origin[-10:] for _ in range(8000)][-1] == "line 23999"
    with pytest.raises(QuadgenError, match="line 27000: not valid JSON"):
        list(reviews)


def test_a_review_under_another_key_is_not_taken_for_an_empty_one(saved):
    with pytest.raises(QuadgenError, match='line 301: the record has "review" but no "text"'):
        read(saved("r.jsonl", f'{{"text": "{SOUP}"}}\n' * 300 + f'{{"review": "{WAIT}"}}'))


def test_a_workbook_with_notes_a_title_and_margins(workbook):
    table = [[], [None, "Spring"], [None, "id", "day", "Review"], [None, 7, date(2025, 1, 2), "=) lovely"]]
    path = workbook(Notes=[["Comments"], ["Made in spring"]], Data=[*table, [], [None, 8]])
    book = openpyxl.load_workbook(path)
    book["Data"]["B4"].number_format = "000"
    book.save(path)
    assert read(path) == [("=) lovely", {"id": "007", "day": date(2025, 1, 2)}), ("", {"id": 8, "day": ""})]


def test_a_formula_gives_its_result(tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "r.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["text", SOUP])
        sheet.write_formula(2, 0, "=TRIM(Z9)", None, WAIT)
    assert texts(tmp_path / "r.xlsx") == [SOUP, WAIT]


def test_no_sheet_of_reviews_is_passed_over(workbook):
    march = [["id", "text"], [1, SOUP]]
    assert texts(workbook(March=march, April=[["text", "id"], [WAIT, 2]])) == [SOUP, WAIT]
    with pytest.raises(QuadgenError, match='sheets "March", "April" have different columns'):
        read(workbook(March=march, April=[["day", "review"], [2, WAIT]]))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("r.csv", b"", "is empty"),
        ("r.csv", b",,\n,,\n", "is empty"),
        ("r.xlsx", b"PK\x03\x04cut short", "damaged"),
        ("r.parquet", b"PAR1cut short", "not a whole Parquet file"),
        ("r.xls", b"\xd0\xcf\x11\xe0", "Save it as CSV"),
        ("r.csv.gz", b"\x1f\x8b", "not a whole gzip file"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(saved, name, content, cause):
    with pytest.raises(QuadgenError, match=cause):
        read(saved(name, content))


@pytest.mark.parametrize(("name", "content"), [("r.csv", CLEAN), ("r.txt", SOUP)])
def test_reviews_are_not_taken_for_labels(saved, name, content):
    with pytest.raises(QuadgenError, match="no labels"):
        read_labelled(saved(name, content))
