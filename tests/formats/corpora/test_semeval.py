from collections import Counter

import pytest

from quadgen import Quad, QuadgenError, Span
from quadgen.formats import read_labelled, read_reviews

TERMS = """<?xml version="1.0" encoding="{}"?>
<sentences>
  <sentence id="7"><text>Fish &amp; café, café!</text>
    <aspectTerms><aspectTerm term="café" polarity="Positive" from="13" to="17"/></aspectTerms>
    <aspectCategories><aspectCategory category="food" polarity="positive"/></aspectCategories>
  </sentence>
  <sentence id="8"><text>We came.</text></sentence>
</sentences>"""
OPINIONS = """<Reviews><Review><sentences>
  <sentence><text>Slow.</text>
    <Opinions><Opinion target="NULL" category="SERVICE#GENERAL" polarity="negative" from="0"/></Opinions>
  </sentence>
  <sentence OutOfScope="TRUE"><text>The bar next door is better.</text></sentence>
</sentences></Review></Reviews>"""


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("a.xml", "utf-8"), ("a.txt", "utf-8"), ("A.XML", "utf-16"), ("a.xml", "iso-8859-1")],
)
def test_aspect_terms(saved, name, encoding):
    first, second = read_labelled(saved(name, TERMS.format(encoding), encoding))
    assert first.quads == [Quad(Span("café", 13, 17), sentiment="positive", elements=("aspect", "sentiment"))]
    assert (first.text, first.fields, first.whole, second.quads) == (
        "Fish & café, café!",
        {"id": "7"},
        True,
        [],
    )


def test_opinions(saved):
    path = saved("a.xml", OPINIONS)
    implicit = Quad(None, "SERVICE#GENERAL", None, "negative", elements=("aspect", "category", "sentiment"))
    assert [review.quads for review in read_labelled(path)] == [[implicit], None]
    assert [review.quads for review in read_reviews(path)] == [None, None]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (OPINIONS[:-9], "not well-formed XML .* line 6"),
        ("<rows><row>Good.</row></rows>", "no <sentence>"),
        ("<a><sentence>Good.</sentence></a>", "sentence 1: there is no <text>"),
        (
            "<sentence><text>Good.</text><Opinion polarity='positive'/></sentence>",
            "no term, target or category",
        ),
    ],
)
def test_other_xml_is_refused(saved, content, message):
    with pytest.raises(QuadgenError, match=message):
        read_labelled(saved("a.xml", content))


def test_the_published_test_set(shared_data):
    reviews = read_labelled(shared_data / "semeval14/Restaurants_Test_Gold.xml")
    counts = Counter(quad.sentiment for review in reviews for quad in review.quads)
    assert (len(reviews), counts) == (800, {"positive": 728, "negative": 196, "neutral": 196, "conflict": 14})


def test_a_file_without_terms_is_not_taken_for_no_opinion(saved):
    category = "<aspectCategory category='food' polarity='negative'/>"
    labelled, bare = (
        read_labelled(saved("a.xml", f"<sentence><text>Cold.</text>{label}</sentence>"))[0].quads
        for label in (category, "")
    )
    assert (labelled, bare) == ([Quad(None, "food", None, "negative", None, ("category", "sentiment"))], None)
