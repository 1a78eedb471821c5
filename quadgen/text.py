"""The model's view of a review: words and sentences, however it was typed, with their offsets."""

import html
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, Self

import regex

from quadgen.languages import is_foreign
from quadgen.quads import Quad, Review, Span

MAX_REVIEW_CHARS = 100_000
MAX_SENTENCE_WORDS = 120

Run = tuple[int, int]  # word indices, end excluded

_MARKUP = regex.compile(
    r"""(?P<block></?(?:br|p|div|li|ul|ol|tr|h[1-6])(?:\s++[\w-]++=[^<>]{0,500}+)?\s*+/?>)
      | (?P<inline></?(?:a|b|i|u|em|strong|span|font|img)(?:\s++[\w-]++=[^<>]{0,500}+)?\s*+/?>)
      | (?P<entity>&(?:amp;)*\#?[a-z0-9]{1,10};)
      | [‘’‚´ʼ′“”„«»…\u00ad\u200b\ufeff]""",
    regex.VERBOSE | regex.IGNORECASE,
)
_PLAIN = dict.fromkeys("‘’‚´ʼ′", "'") | dict.fromkeys("“”„«»", '"') | {"…": "..."}
_PLAIN |= {"\u00ad": "", "\u200b": " ", "\ufeff": " "}
# Benchmarks spell one contraction as `was n't`, `was n ' t` and `wasn ' t`.
_WORD = regex.compile(
    r"""(?-f)  # under full case folding, a run of s or f would take exponential time
        (?P<clitic>n\ ?['`]\ ?t\b | (?<=\w\ ?)['`]\ ?(?:s|re|ve|ll|d|m)\b)
      | can(?=not\b) | (?:gon|wan)(?=na\b) | got(?=ta\b)
      | [\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]\p{M}*  # scripts without spaces
      | [\p{L}\p{N}--\p{Han}--\p{Hiragana}--\p{Katakana}--\p{Thai}]+?(?=n\ ?['`]\ ?t\b)
      | [\p{L}\p{N}][\p{L}\p{N}\p{M}--\p{Han}--\p{Hiragana}--\p{Katakana}--\p{Thai}]*
      | (?P<quote>``|'')
      | \p{So}[\p{So}\p{Sk}\p{M}\u200d]*
      | [^\s\p{C}]\p{M}* | [\p{Cn}\p{Co}]""",
    regex.VERBOSE | regex.IGNORECASE | regex.VERSION1,
)
_SECOND_HALVES = frozenset({"n't", "'s", "'re", "'ve", "'ll", "'d", "'m", "not", "na", "ta"})
_STOPS = frozenset(".!?。！？।॥۔؟")
_CLOSERS = frozenset(")]\"'")
_ABBREVIATIONS = frozenset({"mr", "mrs", "ms", "dr", "st", "mt", "vs", "approx", "incl", "esp", "jr", "sr"})
_UNITS = frozenset(
    {"min", "mins", "hr", "hrs", "sec", "oz", "lb", "lbs", "ft", "sq", "yr", "yrs", "mo", "etc"}
)
_ADDRESS_END = regex.compile("com|org|net|gov|edu|io|co|uk|ca|au|de|in|js|exe|pdf|jpg|png|txt|doc|zip")
_ANSWERS = frozenset(
    {"no", "nope", "not", "nah", "never", "hardly", "yes", "yep", "absolutely", "definitely"}
)
_HEADINGS = frozenset({"pros", "cons", "pro", "con", "likes", "dislikes", "positives", "negatives"})
_MAX_ANSWER_WORDS = 3
_MAX_ITEM_WORDS = 5
_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_PAUSES = frozenset({",", ";", ":", ".", "-", "–", "—"})


@dataclass(frozen=True, slots=True)
class View:
    """A text as words, with punctuation and the halves of contractions standing alone."""

    text: str
    words: list[str]
    starts: list[int]
    ends: list[int]

    @classmethod
    def of(cls, text: str) -> Self:
        plain, origins = without_markup(text)
        words, starts, ends = [], [], []
        for match in _WORD.finditer(plain):
            word = match[0]
            if match.lastgroup == "clitic":
                word = word.replace(" ", "").replace("`", "'")
            words.append('"' if match.lastgroup == "quote" else unicodedata.normalize("NFC", word))
            start, end = match.span()
            starts.append(origins[start][0] if origins else start)
            ends.append(origins[end - 1][1] if origins else end)
        return cls(text, words, starts, ends)

    def part(self, run: Run) -> Self:
        """Some of the words. Their offsets still point into the whole text."""
        piece = slice(*run)
        return type(self)(self.text, self.words[piece], self.starts[piece], self.ends[piece])

    def without_emoji(self) -> Self:
        """A span still holds those that stand between its words."""
        kept = [index for index, word in enumerate(self.words) if not is_emoji(word)]
        if len(kept) == len(self.words):
            return self
        words, starts, ends = self.words, self.starts, self.ends
        return type(self)(
            self.text, [words[i] for i in kept], [starts[i] for i in kept], [ends[i] for i in kept]
        )

    def span(self, run: Run) -> Span:
        """The original text of some words, widened where it would break up a contraction or brackets."""
        first, stop = run
        while self._joined(first):
            first -= 1
        # "The pizza's great" has the aspect "pizza", but "was" out of "wasn't" would say the opposite.
        if self._joined(stop) and not self.words[stop].startswith("'"):
            stop += 1
        inside = self.words[first:stop]
        for opening, closing in _BRACKETS.items():
            unclosed = inside.count(opening) - inside.count(closing)
            first -= unclosed < 0 and self.words[first - 1 : first] == [opening]
            stop += unclosed > 0 and self.words[stop : stop + 1] == [closing]
        start, end = self.starts[first], self.ends[stop - 1]
        return Span(self.text[start:end], start, end)

    def sentences(self) -> list[Run]:
        """Runs that cover every word once: sentences, and windows of those that are too long."""
        if not self.words:
            return []
        cuts = [0, *self._sentence_starts(), len(self.words)]
        return [window for run in self._with_context(pairwise(cuts)) for window in self._windows(*run)]

    def _with_context(self, sentences: Iterable[Run]) -> list[Run]:
        """Join what means nothing alone: a short answer to its question, a list's items to "Cons:"."""
        joined: list[Run] = []
        in_list = False
        for first, stop in sentences:
            words = [word.lower() for word in self.words[first:stop] if is_word(word)] or [""]
            after_heading = self.words[first:stop][1:2]
            is_heading = words[0] in _HEADINGS and (len(words) == 1 or after_heading == [":"])
            is_item = in_list and not is_heading and len(words) <= _MAX_ITEM_WORDS
            is_answer = words[0] in _ANSWERS and len(words) <= _MAX_ANSWER_WORDS
            if joined and (is_item or (is_answer and self.words[first - 1] == "?")):
                first = joined.pop()[0]
            joined.append((first, stop))
            in_list = (is_heading or is_item) and self.words[stop - 1] not in _STOPS
        return joined

    def _touches(self, index: int) -> bool:
        return 0 < index < len(self.words) and self.starts[index] == self.ends[index - 1]

    def _joined(self, index: int) -> bool:
        """Whether this word is the second half of a contraction that was typed as one."""
        if not self._touches(index):
            return False
        before, word = self.words[index - 1 : index + 1]
        return before[-1].isalnum() and word.lower() in _SECOND_HALVES

    def _sentence_starts(self) -> Iterator[int]:
        previous = None  # the last word that is not punctuation
        for index, word in enumerate(self.words):
            if is_word(word):
                if previous is not None and self._breaks(previous, index):
                    start = index
                    while self._opens(start - 1):
                        start -= 1
                    yield start
                previous = index

    def _opens(self, index: int) -> bool:
        word = self.words[index]
        is_bullet = word == "-" and index > 0 and "\n" in self.text[self.ends[index - 1] : self.starts[index]]
        return (
            is_bullet
            or word in "([$£€¿¡#@•*"
            or (word in "\"'" and self._touches(index + 1) and not self._touches(index))
        )

    def _breaks(self, previous: int, index: int) -> bool:
        """Whether a sentence ends somewhere between two words that have only punctuation between them."""
        before, after = self.words[previous], self.words[index]
        gap = self.text[self.ends[previous] : self.starts[index]]
        if gap == " ":
            return False
        # A single line break before a small letter is more likely wrapped text than a new sentence.
        if without_markup(gap)[0].count("\n") > after[0].islower():
            return True
        marks = self.words[previous + 1 : index]
        stops = "".join(mark for mark in marks if mark in _STOPS)
        if not stops or marks[-1] in {",", ";"}:
            return False
        if marks == ["."] and (
            before.lower() in _ABBREVIATIONS
            or (len(before) == 1 and before.isalpha())
            or (before.isdigit() and after[0].isdigit())
        ):
            return False
        if after[0].isupper():
            return True
        is_address = (
            marks == ["."] and self._touches(index) and (before == "www" or _ADDRESS_END.fullmatch(after))
        )
        return not (is_address or ".." in stops or marks[-1] in _CLOSERS or before.lower() in _UNITS)

    def _windows(self, first: int, stop: int) -> Iterator[Run]:
        while stop - first > MAX_SENTENCE_WORDS:
            late = range(first + MAX_SENTENCE_WORDS, first + MAX_SENTENCE_WORDS // 3, -1)
            pauses = (i for i in late if self.words[i - 1] in _PAUSES or self.words[i] in {"but", "and"})
            cut = next(pauses, late[0] - self._joined(late[0]))
            yield first, cut
            first = cut
        yield first, stop


class Segments(NamedTuple):
    """What a model is given of a review, or why it is given nothing."""

    views: list[View]
    skipped: str | None = None

    def result(self, review: Review, quads_of: Callable[[View], list[Quad]]) -> Review:
        quads = [
            replace(quad, evidence=view.span((0, len(view.words))))
            for view in self.views
            for quad in quads_of(view)
        ]
        return replace(review, quads=None if self.skipped else quads, pairs=None, skipped=self.skipped)


def segment(
    review: Review,
    can_read: Callable[[list[str]], bool],
    pieces: Callable[[View], Segments],
    *,
    languages: Collection[str] = (),
    sees_emoji: bool = False,
    view_of: Callable[[str], View] = View.of,
) -> Segments:
    """`pieces` cuts the whole review into what the model takes at once."""
    if review.skipped and not review.text:  # a row that its reader passed over
        return Segments([], review.skipped)
    if len(review.text) > MAX_REVIEW_CHARS:
        return Segments([], f"longer than {MAX_REVIEW_CHARS:,} characters")
    whole = view_of(review.text)
    if not can_read(whole.words):
        return Segments([], "in a script that the model cannot read")
    views, skipped = pieces(whole)
    # Given nothing that it can read, a model would invent a quad.
    views = [view for view in views if any(map(is_word, view.words)) and can_read(view.words)]
    if whole.words and not views:
        return Segments([], skipped or "no words that the model can read")
    if views and is_foreign(review.text, languages):
        return Segments([], "in a language that the model was not trained on")
    return Segments(views if sees_emoji else [view.without_emoji() for view in views])


def in_sentences(whole: View) -> Segments:
    return Segments([whole.part(run) for run in whole.sentences()])


def without_half_characters(text: str) -> str:
    """A text cut short may end in half an emoji, which only JSON can hold. Offsets stay as they are."""
    return text if text.isascii() else regex.sub(r"\p{Surrogate}", "\ufffd", text)


def letters(text: str) -> str:
    """What two copies of a sentence share, however each was cased and spaced."""
    return "".join(filter(str.isalnum, text.lower()))


def is_word(word: str) -> bool:
    """Not `str.isalnum`, which the vowel signs of Hindi, Tamil and Bengali fail."""
    return word[0].isalnum()


def is_emoji(word: str) -> bool:
    return word >= "\u2190" and unicodedata.category(word[0]) in ("So", "Cn")


def without_markup(text: str) -> tuple[str, list[tuple[int, int]]]:
    """Resolve HTML and typographic marks. If any were there, also give each character's original extent."""
    pieces, origins, done = [], [], 0
    for match in _MARKUP.finditer(text):
        replacement = _plain(match[0], match.lastgroup)
        if replacement != match[0]:
            pieces += [text[done : match.start()], replacement]
            origins += [(i, i + 1) for i in range(done, match.start())] + [match.span()] * len(replacement)
            done = match.end()
    if not pieces:
        return text, []
    return "".join(pieces) + text[done:], origins + [(i, i + 1) for i in range(done, len(text))]


@lru_cache(maxsize=1024)
def _plain(markup: str, kind: str | None) -> str:
    if kind == "block":
        return "\n\n"
    if kind == "inline":
        return " "
    if kind == "entity":
        # Exports often escape twice: `&amp;quot;`.
        markup = html.unescape(html.unescape(markup))
    return _PLAIN.get(markup, markup)
