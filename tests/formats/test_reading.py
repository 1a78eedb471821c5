import csv
import gzip
import io
import json
import logging
import sys
from datetime import date, datetime

import openpyxl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from quadgen import QuadgenError
from quadgen.formats import input_files, read_labelled, read_reviews, write_reviews
from quadgen.text import View
from tests import tiny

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
        ("Liked,Disliked", f"{WAIT},Wifi"),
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
        read(
            saved("reviews.csv", f"{header}\nal,good, slow\nbo,{WAIT}\ncy,{WAIT}\n"), text_column=header[-4:]
        )


@pytest.mark.parametrize("lookalike", ["Feedback, please", "Comments"])
@pytest.mark.parametrize(("name", "header"), [("r.txt", ""), ("r.csv", "review\n"), ("r.csv", "Antwort\n")])
def test_a_review_that_looks_like_a_header_is_a_review(saved, name, header, lookalike):
    lines = [WAIT, "We will not be back.", lookalike, SOUP, SOUP, WAIT]
    column = "Antwort" if "Antwort" in header else None
    assert texts(saved(name, header + "\n".join(lines)), text_column=column) == lines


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


def test_a_first_review_with_a_comma_and_a_usual_name_is_not_a_header(saved):
    lines = ["Feedback, please", SOUP, SOUP]
    assert texts(saved("r.csv", "\n".join(["review", *lines]))) == lines


def test_tab_separated_text_needs_no_quotes(saved):
    assert texts(saved("r.tsv", 'id\ttext\n1\t"Fresh" fish\n2\t"Never\n')) == ['"Fresh" fish', '"Never']


def test_plain_text_lines_up_with_its_results(saved):
    lines = ["Good, cheap", "", '"Fresh", they said', "[5/5] Review: fine\tby me"]
    assert texts(saved("r.txt", "\n".join(lines) + "\n\n")) == lines


@pytest.mark.parametrize("content", [CLEAN, f"{SOUP}\n{WAIT}\n", json.dumps([SOUP, WAIT])])
def test_standard_input(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    assert texts("-") == [SOUP, WAIT]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_byte_order_mark_names_the_encoding(saved, encoding):
    assert texts(saved("r.csv", "\ufefftext\nNice café\n", encoding), encoding="cp1252") == ["Nice café"]


def test_another_encoding_is_suggested_and_then_read(saved):
    path = saved("r.csv", CLEAN + "3,4,Nice café\n", "cp1252")
    with pytest.raises(QuadgenError, match=r"line 4: .*--encoding cp1252"):
        read(path)
    assert texts(path, encoding="cp1252")[-1] == "Nice café"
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


def test_a_packed_file_reads_as_the_file_inside(saved):
    assert read(saved("r.csv.GZ", gzip.compress(CLEAN.encode()))) == EXPECTED


def test_a_folder_or_a_list_is_numbered_through_and_names_each_file(saved, tmp_path):
    files = [saved("a.csv", CLEAN), saved("b.jsonl", json.dumps({"row": 0, "text": "Fine", "quads": []}))]
    for name in (".hidden.csv", "~$a.xlsx", "logo.png"):
        saved(name, "text\nNot a review.")
    assert input_files(tmp_path) == input_files([str(file) for file in files]) == files
    for source in (tmp_path, files):
        found = [(review.row, review.text, review.fields["file"]) for review in read_reviews(source)]
        assert found == [(0, SOUP, str(files[0])), (1, WAIT, str(files[0])), (2, "Fine", str(files[1]))]


@pytest.mark.parametrize("title", ["Rude waiter", "Rude waiter, etc.", "ask for Mr."])
def test_no_sentence_runs_from_one_column_into_the_next(saved, tmp_path, title):
    path = saved("r.csv", f'title,text\n"{title}",but good soup\n')
    (review,) = read_reviews(path, text_column=["title", "text"])
    view = View.of(review.text)
    assert [view.span(run).text for run in view.sentences()] == [title, "but good soup"]
    write_reviews([review], tmp_path / "out.csv")
    assert read_labelled(tmp_path / "out.csv", text_column=["title", "text"]) == [review]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("r.csv", "id,text\n1,Good\n2,Cold, sadly\n3,Slow\n4,Fine\n"),
        ("r.csv", 'id,text\n1,Good\n2,"Cold\n3,Slow\n4,"Fine"\n'),
        ("r.csv", 'id,text\n1,Good\n2,"Cold\n3,Slow\n4,Fine\n'),
        ("r.jsonl", '\n{"text": "Good"}\n{"text": [\n{"text": "Slow"}\n{"text": "Fine"}\n'),
        ("r.jsonl", '\n{"text": "Good"}\n7\n{"text": "Slow"}\n{"text": "Fine"}'),
        ("r.txt", "\nGood####[]\nCold####[[\nSlow####[]\nFine####[]\n"),
    ],
)
def test_a_bad_row_costs_only_itself_and_keeps_a_record(saved, tmp_path, name, content):
    path = saved(name, content)
    with pytest.raises(QuadgenError, match=r"line 3: .*--skip-bad-rows"):
        read(path)
    reviews = list(read_reviews(path, skip_bad_rows=True))
    assert [(review.text, bool(review.skipped)) for review in reviews] == [
        ("Good", False),
        ("", True),
        ("Slow", False),
        ("Fine", False),
    ]
    assert reviews[1].fields == {"bad_row": f"{path}, line 3"}
    write_reviews(reviews, tmp_path / "out.csv")
    assert [each.skipped for each in read_reviews(tmp_path / "out.csv")] == [each.skipped for each in reviews]


def test_stray_quotes_do_not_join_rows_in_a_file_that_has_real_ones(saved):
    path = saved("r.tsv", 'id\ttext\n1\t"Two\nlines"\n2\t"Best pizza\n3\tWe had the 12"\n')
    with pytest.raises(QuadgenError, match="line 4: a cell that opens with a quote"):
        read(path)


@pytest.mark.parametrize("content", [f"1,Good\n2,{WAIT}\n", f"Ann\tGood\nBo\t{WAIT}\n", f"Good\n{WAIT}\n"])
def test_a_first_review_is_not_taken_for_a_header(saved, content):
    path = saved("r.csv", content)
    with pytest.raises(QuadgenError, match=r"line 1: .*--no-header"):
        read(path)
    assert texts(path, header=False) == ["Good", WAIT]


@pytest.mark.parametrize("lines", [[SOUP, WAIT, "Fine"], [SOUP, SOUP]])
def test_commas_in_a_single_column_without_a_header(saved, lines):
    assert texts(saved("r.csv", "\n".join(lines)), header=False) == lines


@pytest.mark.parametrize(
    ("document", "column", "fields"),
    [
        ({"body": {"0": SOUP, "1": WAIT}, "stars": {"0": 1, "1": 2}}, None, {"stars": 1}),
        ({"reviews": [SOUP, WAIT], "tags": ["a"]}, None, {}),
        ({"message": "OK", "data": {"page": [{"text": SOUP}, {"text": WAIT}]}}, None, {}),
        ({"a": [{"text": SOUP}, {"text": WAIT}], "b": [{"text": "No."}]}, "a.text", {"b": [{"text": "No."}]}),
        ([{"id": 1, "reviews": [SOUP, WAIT]}, {"id": 2, "reviews": []}], None, {"id": 1}),
        ([{"a": {"b": [{"c": SOUP, "n": 1}, {"c": WAIT}]}}], "A.b.c", {"a.b.n": 1}),
        ([{"text": t, "replies": [{"text": "We are so sorry."}]} for t in (SOUP, WAIT)], None, None),
    ],
)
def test_reviews_inside_json(saved, document, column, fields):
    found = read(saved("r.json", json.dumps(document)), text_column=column)
    assert [text for text, _ in found] == [SOUP, WAIT]
    assert fields in (None, found[0][1])


@pytest.mark.parametrize(
    ("document", "paths"),
    [
        ({"message": "All went very well", "data": [{"text": SOUP}]}, None),
        ({"good": [{"text": SOUP}], "bad": [{"text": WAIT}]}, None),
        ([{"about": "A place by the sea", "posts": [{"words": SOUP}]}], None),
        ([{"a": [{"t": SOUP}] * 2, "b": [{"t": WAIT}] * 2}], ["a.t", "b.t"]),
    ],
)
def test_json_with_two_places_for_reviews_is_refused(saved, document, paths):
    with pytest.raises(QuadgenError, match=r"--text-column|different arrays"):
        read(saved("r.json", json.dumps(document)), text_column=paths)


def test_old_excel_and_open_document_workbooks(tmp_path):
    import pandas as pd
    import xlwt

    book = xlwt.Workbook()
    sheet = book.add_sheet("Reviews")
    for row, cells in enumerate([["stars", "review"], [2, SOUP]]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(tmp_path / "r.xls")
    pd.DataFrame({"stars": [2], "review": [SOUP]}).to_excel(tmp_path / "r.ods", index=False)
    assert repr(read(tmp_path / "r.xls")) == repr(read(tmp_path / "r.ods")) == repr([(SOUP, {"stars": 2})])


def test_midnight_is_a_time_among_times_and_an_error_is_text(workbook):
    times = [datetime(2025, 1, 2), datetime(2025, 1, 2, 3)]
    path = workbook(Data=[["text", "at"], [SOUP, times[0]], ["#NAME?", times[1]]])
    assert read(path) == [(SOUP, {"at": times[0]}), ("#NAME?", {"at": times[1]})]


CELL = st.lists(st.sampled_from(["soup", '"', ",", ";", "\n", " ", "Good, ", "text"]), max_size=5).map(
    "".join
)


@given(cells=st.lists(CELL, min_size=1, max_size=4), separator=st.sampled_from(",;\t"))
@example(cells=["Good, soup", "Good, text"], separator=";")
@example(cells=["Pros:\n\tcheap", "Fine"], separator="\t")
def test_a_well_formed_table_reads_back_as_written(tmp_path_factory, cells, separator):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("id", "review"), *enumerate(cells)])
    assert texts(path, text_column="review") == cells


def test_a_list_of_reviews_is_a_source():
    labelled = read_labelled(tiny.TRAIN)[:3]
    assert read_labelled(labelled) == labelled
    assert [(r.text, r.quads) for r in read_reviews(labelled)] == [(r.text, None) for r in labelled]
