"""The model's view of a text: the same words however it was typed, with the way back to the original."""

import html
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, pairwise, takewhile
from operator import itemgetter
from typing import Self

import regex

from quadgen.quads import Span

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
_ADDRESS_ENDS = frozenset(
    [
        "com",
        "org",
        "net",
        "gov",
        "edu",
        "io",
        "co",
        "uk",
        "ca",
        "au",
        "de",
        "in",
        "js",
        "exe",
        "pdf",
        "jpg",
        "png",
        "txt",
        "doc",
        "zip",
    ]
)
_ANSWERS = frozenset(
    {"no", "nope", "not", "nah", "never", "hardly", "yes", "yep", "absolutely", "definitely"}
)
_HEADINGS = frozenset({"pros", "cons", "pro", "con", "likes", "dislikes", "positives", "negatives"})
_MAX_ANSWER_WORDS = 3
_MAX_ITEM_WORDS = 5
_NEGATIONS = frozenset({"n't", "not", "never", "dont", "doesnt", "didnt", "cant", "wont"})
_CLAUSE_STARTS = frozenset({"and", "but", "or", "so", "because", "when", "if", "i"})
_NOT_LAST = frozenset({"a", "an", "the", "my", "your", "to", "of", "for", "with", "me", "you"})
_MAX_NEGATED_WORDS = 4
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

    def with_negated(self, run: Run) -> Run:
        """A run that stops at "doesn't" or "won't even" says nothing, so it gains what is negated."""
        first, stop = run
        words = _lower(self.words)
        if words[stop - 1] not in _NEGATIONS and words[max(first, stop - 2) : stop] != ["n't", "even"]:
            return run
        following = takewhile(lambda word: is_word(word) and word not in _CLAUSE_STARTS, words[stop:])
        added = list(islice(following, _MAX_NEGATED_WORDS))
        while added and added[-1] in _NOT_LAST:
            added.pop()
        return first, stop + len(added)

    def locate(self, span: Span) -> list[Run]:
        """Where a labelled span stands as whole words: at its offsets, or else wherever its words do."""
        wanted = View.of(span.text)
        if not wanted.words:
            return []
        # Alone, the `'s` of "'s place" is a quote and a letter. After a word it is half a contraction,
        # and so is the `' t` that a benchmark cuts out of "isn ' t".
        before = "an" if _lower(wanted.words[:2]) == ["'", "t"] else "a "
        readings = wanted.words, View.of(before + span.text).words[1:]
        if span.start is not None:
            first = bisect_left(self.starts, span.start + wanted.starts[0])
            for words in readings:
                if self.words[first : first + len(words)] == words:
                    return [(first, first + len(words))]
        for words in readings:
            if found := _occurrences(words, self.words) or _occurrences(_lower(words), _lower(self.words)):
                return found
        return []

    def place(self, aspect: Span | None, opinion: Span | None) -> tuple[Span | None, Span | None]:
        """A quad's two spans with offsets. One that is implicit, or is not whole words here, is None."""
        spans = aspect, opinion
        runs = closest(*(self.locate(span) if span else [] for span in spans))
        first, second = (
            span if span and span.start is not None else run and self.span(run)
            for span, run in zip(spans, runs, strict=True)
        )
        return first, second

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
        is_address = marks == ["."] and self._touches(index) and (after in _ADDRESS_ENDS or before == "www")
        return not (is_address or ".." in stops or marks[-1] in _CLOSERS or before.lower() in _UNITS)

    def _windows(self, first: int, stop: int) -> Iterator[Run]:
        while stop - first > MAX_SENTENCE_WORDS:
            late = range(first + MAX_SENTENCE_WORDS, first + MAX_SENTENCE_WORDS // 3, -1)
            pauses = (i for i in late if self.words[i - 1] in _PAUSES or self.words[i] in {"but", "and"})
            cut = next(pauses, late[0] - self._joined(late[0]))
            yield first, cut
            first = cut
        yield first, stop


def without_half_characters(text: str) -> str:
    """A text cut short may end in half an emoji, which only JSON can hold. Offsets stay as they are."""
    return text if text.isascii() else regex.sub(r"\p{Surrogate}", "\ufffd", text)


def is_word(word: str) -> bool:
    """Not `str.isalnum`, which the vowel signs of Hindi, Tamil and Bengali fail."""
    return word[0].isalnum()


def is_emoji(word: str) -> bool:
    return word >= "\u2190" and unicodedata.category(word[0]) in ("So", "Cn")


def closest(aspects: Sequence[Run], opinions: Sequence[Run]) -> tuple[Run | None, Run | None]:
    """Choose among the occurrences of a quad's two spans: the nearest pair, and of equals the earliest."""
    if not aspects or not opinions:
        return next(iter(aspects), None), next(iter(opinions), None)

    def distance(pair: tuple[Run, Run]) -> tuple[bool, int]:
        gap = max(pair[0][0] - pair[1][1], pair[1][0] - pair[0][1])
        return gap < 0, abs(gap)  # an overlap is the last resort

    def near(aspect: Run) -> Sequence[Run]:
        before = bisect_right(opinions, aspect[0], key=itemgetter(1)) - 1
        return opinions[max(before, 0) : bisect_left(opinions, aspect[1], key=itemgetter(0)) + 1]

    return min(((aspect, opinion) for aspect in aspects for opinion in near(aspect)), key=distance)


def _lower(words: list[str]) -> list[str]:
    return [word.lower() for word in words]


def _occurrences(wanted: list[str], words: list[str]) -> list[Run]:
    size = len(wanted)
    return [
        (i, i + size) for i, word in enumerate(words) if word == wanted[0] and words[i : i + size] == wanted
    ]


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
