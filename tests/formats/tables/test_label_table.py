import pytest

from quadgen import Quad, QuadgenError, Span
from quadgen.formats import read_labelled, read_reviews
from quadgen.formats.reading import iter_any

BOTH = "The soup was cold and we waited."
COLD = Quad(Span("soup"), "food", Span("cold"), "negative")
WAITED = Quad(None, "service", Span("waited"), "negative")
HEADER = "text,aspect,category,opinion,sentiment\n"
ROWS = [
    f"{BOTH},soup,food,cold,negative\n",
    f"{BOTH},,service,waited,negative\n",
    "We came at six.,,,,none\n",
]
CLEAN = HEADER + "".join(ROWS) + "Not read yet.,,,,\n"
OWN = "text,row,aspect,category,opinion,sentiment,confidence,aspect_start,aspect_end,skipped\n"


def labels(path):
    return [(review.text, review.quads) for review in read_labelled(path)]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(HEADER, "REVIEW ,Aspect Term,aspect_category,Opinion,Polarity\n").replace(
            "none", " None"
        ),
        CLEAN.replace("text,", "What they said,"),
        "Labels from spring\n\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(f"{BOTH},,", ",,"),
        CLEAN.replace(",,service", ",NULL,service").replace(",,,,none", ",-,n/a,-,NONE"),
        CLEAN.replace(ROWS[1] + ROWS[2], ROWS[2] + ROWS[1]),
        CLEAN.replace(",soup,food,", ", soup , food ,"),
        CLEAN + f"{BOTH},,,,None.\n",
        CLEAN.replace(ROWS[1], ROWS[1].replace(" ", "\u00a0")),
    ],
)
def test_a_sheet_as_people_make_it(saved, content):
    expected = [(BOTH, [COLD, WAITED]), ("We came at six.", []), ("Not read yet.", None)]
    assert labels(saved("labels.csv", content)) == expected


def test_a_note_on_each_row_does_not_part_a_review(saved):
    assert labels(saved("l.csv", f"row,{HEADER}1,{ROWS[0]}2,{ROWS[1]}")) == [(BOTH, [COLD, WAITED])]


def test_two_people_may_write_the_same_words(saved):
    content = f"id,{HEADER}" + "".join(f"{name},{row}" for name in "ab" for row in ROWS[:2])
    assert labels(saved("l.csv", content)) == [(BOTH, [COLD, WAITED])] * 2


def test_predictions_that_were_sorted_and_corrected(saved):
    rows = [
        "Later.,1,,service,,neutral,,,,could not be read",
        f"{BOTH},,,service,waited,negative,,,,",
        f'{BOTH},0.0,The soup,food,,negative,"0,5",4,8,',
        f"{BOTH},0,soup,food,,negative,75%,4.0,8.0,",
    ]
    first, second = read_labelled(saved("l.csv", OWN + "\n".join(rows)))
    assert first.quads == [
        Quad(Span("The soup"), "food", None, "negative", 0.5),
        Quad(Span("soup", 4, 8), "food", None, "negative", 0.75),
        WAITED,
    ]
    assert (second.row, second.skipped, len(second.quads)) == (1, None, 1)


def test_a_blank_category_column_means_triplets(saved):
    (review,) = read_labelled(saved("l.csv", f"{HEADER}{BOTH},soup,,cold,negative\n"))
    assert review.quads[0].elements == ("aspect", "opinion", "sentiment")


def test_numbers_in_a_workbook_are_words(workbook):
    path = workbook(Labels=[["Text", "Aspect", "Sentiment"], ["Room 12 was loud.", 12, -1]])
    assert labels(path) == [
        ("Room 12 was loud.", [Quad(Span("12"), None, None, "-1", None, ("aspect", "sentiment"))])
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "Cold tea.,tea,,Cold,negative", "line 6: the category is blank"),
        (CLEAN + "Cold tea.,tea,food,Cold,", "line 6: the sentiment is blank"),
        (CLEAN + "Cold tea.,tea,food,Cold,none", "line 6: the sentiment none means"),
        (f"id,{HEADER}1,{ROWS[0]}2,,tea,food,cold,negative", "line 3: the row has labels but no review"),
        ("id,aspect,sentiment\n007,soup,negative", "not plain which column holds the reviews"),
        (f"{OWN},0,soup,food,,negative,,,,", "line 2: the row has labels but no review"),
        (
            f"{OWN}Clod tea.,0,tea,a,,b,,,,\nCold tea.,0,,a,,b,,,,",
            "line 3: the review differs from the one above",
        ),
        (CLEAN.replace("category", "Catagory"), 'no column "category", but there is "Catagory"'),
        (f"Aspect Category,{HEADER}a,{ROWS[0]}", "could each be the category"),
    ],
)
def test_what_is_ambiguous_is_named(saved, content, cause):
    with pytest.raises(QuadgenError, match=cause):
        read_labelled(saved("labels.csv", content))


def test_an_unknown_column_of_the_reviews_words_is_not_passed_over(saved):
    with pytest.raises(QuadgenError, match='no column "opinion", but there is "cue"'):
        read_labelled(saved("l.csv", CLEAN.replace("opinion,", "cue,")))


def test_every_rows_note_is_kept(saved):
    (review,) = read_labelled(saved("l.csv", f"note,{HEADER}ask Al,{ROWS[0]}unsure,{ROWS[1]}"))
    assert (review.fields, review.quads) == ({"note": "ask Al; unsure"}, [COLD, WAITED])


def test_predicting_on_a_sheet_needs_no_sound_labels(saved):
    path = saved("l.csv", CLEAN.replace("cold,negative", "cold,none"))
    assert [review.text for review in read_reviews(path)] == [BOTH, "We came at six.", "Not read yet."]


@pytest.mark.parametrize("header", ["review,category,sentiment", "Opinion,Category,Sentiment"])
def test_an_export_with_columns_named_like_labels_keeps_every_row(saved, header):
    path = saved("r.csv", f"{header}\n{BOTH},Kitchen,good\n{BOTH},Garden,good\n")
    assert [review.text for review in read_reviews(path)] == [BOTH, BOTH]


def test_a_blank_sentiment_far_down_an_export_stops_nothing(saved):
    rows = "".join(f"{number},Kitchen,good,{BOTH}\n" for number in range(300))
    reviews = list(iter_any(saved("r.csv", f"id,category,sentiment,review\n{rows}300,Garden,,{BOTH}\n")))
    assert (len(reviews), reviews[0].fields["category"], reviews[0].quads) == (301, "Kitchen", None)
