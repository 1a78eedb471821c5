import pytest
from hypothesis import given
from hypothesis import strategies as st

from quadgen.text import MAX_SENTENCE_WORDS, View, is_word


def sentences(text):
    view = View.of(text)
    return [view.span(run).text for run in view.sentences()]


@pytest.mark.parametrize(
    "text",
    [
        'The fish wasn\'t "fresh" (again), $10.',
        "The fish was n't `` fresh '' ( again ) , $ 10 .",
        'The fish was n \' t " fresh " ( again ) , $ 10 .',
        'The fish wasn \' t " fresh " ( again ) , $ 10 .',
        "The fish wasn’t “fresh” (again), $10.",
        "The <b>fish</b>&nbsp;wasn&#39;t &quot;fresh&amp;quot;<br />(again), $10.",
    ],
)
def test_every_spelling_has_the_same_view(text):
    assert " ".join(View.of(text).words) == 'The fish was n\'t " fresh " ( again ) , $ 10 .'


@pytest.mark.parametrize(
    ("text", "run", "expected"),
    [
        ("It wasn't fresh", (2, 4), "wasn't fresh"),
        ("It was n't fresh", (2, 4), "n't fresh"),
        ("It wasn't fresh", (0, 2), "It wasn't"),
        ("The pizza's great", (1, 2), "pizza"),
        ("The pizza's great", (2, 4), "pizza's great"),
        ("汤很好喝，wifi也快", (1, 4), "很好喝"),
        ("汤很好喝，wifi也快", (5, 6), "wifi"),
        ("I cannot fault it", (2, 4), "cannot fault"),
        ("Good cr&egrave;me &amp; tea", (1, 4), "cr&egrave;me &amp; tea"),
        ("Good cafe\u0301 👍🏽!", (1, 3), "cafe\u0301 👍🏽"),
    ],
)
def test_a_span_is_a_slice_that_keeps_contractions_whole(text, run, expected):
    span = View.of(text).span(run)
    assert span.text == text[span.start : span.end] == expected


@pytest.mark.parametrize(
    "expected",
    [
        ["Good food. ", "Bad service!! ", "would I return?"],
        ["Good food.", "Bad service."],
        ["Good food.", "terrible service."],
        ["Dr. Pepper at St. Mark's was $3.50 on example.com, e.g. today."],
        ["It was fine... not great."],
        ['He said "no." ', '"Why?" we asked. ', "(Odd.)"],
        ["Loved it! 😍 ", "Go now"],
        ["Great food<br><br>", "slow service"],
        ["Great food\n", "Slow service"],
        ["The soup that we\nordered was cold."],
    ],
)
def test_sentences(expected):
    assert sentences("".join(expected)) == [text.removesuffix("<br><br>").strip() for text in expected]


@given(
    st.lists(st.sampled_from([*"ab'.!\"(\n <>&;😍Z", "n't", "<br>", "&amp;", "…", " word" * 50]), max_size=40)
)
def test_sentences_cover_every_word_once(pieces):
    view = View.of("".join(pieces))
    runs = view.sentences()
    assert [index for run in runs for index in range(*run)] == list(range(len(view.words)))
    assert all(0 < stop - first <= MAX_SENTENCE_WORDS for first, stop in runs)


@given(st.text())
def test_no_letter_is_lost(text):
    view = View.of(text.replace("<", "").replace("&", ""))
    covered = {index for extent in zip(view.starts, view.ends, strict=True) for index in range(*extent)}
    assert all(index in covered for index, char in enumerate(view.text) if char.isalnum())


@pytest.mark.parametrize(
    "expected",
    [
        ["The approx. 20 min. wait was awful."],
        ["The room was clean.", "the staff were rude.", "the pool was lovely."],
        ["See shop.co.uk or menu.pdf first."],
        ["Was the room clean? No. ", "We left."],
        ["Was it cheap? ", "No one told us the price."],
        [
            "Pros:\n- battery life\n- screen\n",
            "Cons:\n- keyboard\n- price\n",
            "I sent it back after only a week",
        ],
        ["खाना अच्छा था। ", "सेवा धीमी थी।"],
        ["খাবার ভালো ছিল। ", "দাম বেশি।"],
    ],
)
def test_a_sentence_keeps_what_it_needs_and_no_more(expected):
    assert sentences("".join(expected)) == [text.strip() for text in expected]


@pytest.mark.parametrize("text", ["खाना अच्छा था", "உணவு நன்றாக இருந்தது", "খাবার ভালো ছিল"])
def test_words_with_vowel_signs_are_words(text):
    assert list(filter(is_word, View.of(text).words)) == text.split()


def test_a_span_holds_no_half_of_a_pair_of_brackets():
    view = View.of("The {house} salad (was) soggy")
    assert [view.span(run).text for run in ((2, 5), (4, 7), (2, 3))] == [
        "{house} salad",
        "salad (was)",
        "house",
    ]


def test_a_stretched_word_is_one_word():
    word = "Ye" + "s" * 5000
    assert View.of(f"{word} o{'f' * 5000} wasn't bad").words == [word, "o" + "f" * 5000, "was", "n't", "bad"]


@given(
    st.text("sSfFßſnt'` <>&#;=a/.\n?(ア\u0301😍", min_size=1, max_size=3), st.sampled_from(["", "<a b=", "&"])
)
def test_repeated_characters_keep_their_offsets(unit, opening):
    """A pattern that backtracks would never finish."""
    view = View.of(opening + unit * 2000)
    assert view.starts == sorted(view.starts)
    assert sum(stop - first for first, stop in view.sentences()) == len(view.words)
