import pytest

from quadgen.decoding.tidying import tidied
from quadgen.targets.sentences import IndexedQuad
from quadgen.text import View


@pytest.mark.parametrize(
    ("text", "aspect", "opinion", "expected"),
    [
        ("Doesn't let me log in today", None, (0, 2), [None, "Doesn't let me log in"]),
        ("It won't even open my photos", None, (1, 4), [None, "won't even open my photos"]),
        ("It can't find the, and so on", None, (1, 3), [None, "can't find"]),
        ("Some are not but most are", None, (2, 3), [None, "not"]),
        ("Not bad at all", None, (0, 2), [None, "Not bad"]),
        ("I wish the app was simpler.", (3, 4), (1, 2), ["app", "wish the app was simpler"]),
        ("Very professional", (1, 2), (0, 1), [None, "Very professional"]),
        ("Great driver", (1, 2), (0, 1), ["driver", "Great"]),
        ("Working hours", (0, 2), (0, 2), ["Working hours", None]),
        ("I plugged it in and NOTHING", None, None, [None, "NOTHING"]),
        ("The bill", (1, 2), None, ["bill", None]),
    ],
)
def test_a_span_that_says_nothing_is_mended(text, aspect, opinion, expected):
    view = View.of(text)
    quad = tidied(IndexedQuad(aspect, opinion=opinion), [word.lower() for word in view.words], "nothing")
    assert [run and view.span(run).text for run in (quad.aspect, quad.opinion)] == expected
