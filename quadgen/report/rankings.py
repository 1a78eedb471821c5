"""The lists of themes: which quad is in which theme, and the wordings and quotes that show a theme."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from quadgen.report.quotes import Piece
from quadgen.report.sentiments import COMPLAINTS, PRAISE, Sentiment
from quadgen.report.store import Coded, Indexes, Store
from quadgen.topics import themes as grouping
from quadgen.topics.phrases import Mention, Phrase, gist, key, phrase, product_names
from quadgen.topics.themes import GENERAL, OTHER, Encode

MAX_THEMES = 30  # in one list
_ALWAYS_SHOWN = 5  # below these, a theme needs a second review
_TEXTS_FOR_NAMES = 5_000
_COMMON_ASPECTS = 500
_BARE = 0.3  # the worth of a wording that only praises or blames, where one that says why has 1
_CANDIDATES = 50  # how far to look for wordings, and for quotes, that differ from each other
_MAX_GAP = 20  # characters between two spans that are still shown as one wording
_GENERAL_NAMES = {COMPLAINTS: "general blame", PRAISE: "general praise"}


class Depth(NamedTuple):
    themes: int
    wordings: int
    quotes: int


FULL = Depth(themes=MAX_THEMES, wordings=6, quotes=2)
BRIEF = Depth(themes=5, wordings=3, quotes=1)


@dataclass(frozen=True, slots=True)
class Theme:
    """`number` is its column in `Themed.members`. General opinions, and those left over, have a row each."""

    number: int
    name: str
    ranking: str
    is_rest: bool


@dataclass(frozen=True, slots=True)
class Quote:
    pieces: tuple[Piece, ...]
    row: int
    review: int
    copies: int  # reviews in this row that have the same text

    @property
    def text(self) -> str:
        return "".join(piece.text for piece in self.pieces)


@dataclass(frozen=True, slots=True)
class Wording:
    text: str
    reviews: int
    quotes: list[Quote]


@dataclass(frozen=True, slots=True)
class Row:
    """A theme among some of the opinions."""

    theme: Theme
    reviews: int
    opinions: int
    repeats: int
    wordings: list[Wording]


@dataclass(frozen=True, slots=True)
class Ranking:
    title: str
    sentiment: int
    reviews: int
    rows: list[Row]
    rest: list[Row]

    @property
    def takes_sides(self) -> bool:
        return self.title in (COMPLAINTS, PRAISE)


class Themed:
    """Every quad with its theme. Without an encoder, themes are aspect words."""

    def __init__(
        self, store: Store, sentiments: Sequence[Sentiment], sentiment_of_quad: Indexes, encode: Encode | None
    ) -> None:
        self._store = store
        self._mentions: list[Mention] = store.mentions.values
        aspects: Counter[str] = Counter()
        for mention, count in store.mentions.counts().items():
            aspects[mention.aspect] += count
        self._sample = "\n".join(store.texts(_TEXTS_FOR_NAMES))
        product = product_names(aspects, self._sample.splitlines())
        spellings = {key(name): name for name, _ in reversed(aspects.most_common(_COMMON_ASPECTS))}
        self.product_names = [spellings.get(term, term) for term in sorted(product)]
        self._phrases = [phrase(mention, product) for mention in self._mentions]
        wordings = Coded()
        for mention in self._mentions:
            wordings.append(tuple(map(key, mention)))
        self._wording_of_quad = wordings.codes[store.mentions.codes]
        self.themes: list[Theme] = []
        self.theme_of_quad = np.zeros(len(sentiment_of_quad), dtype=np.intp)
        # How well a quad shows its theme. "Drains overnight" says more of a battery than "bad" does.
        self._worth = np.array([1 if each.remark else _BARE for each in self._phrases], float)[
            store.mentions.codes
        ]

        self._worth *= 0.1 + store.merits.clip(min=0)

        titles = [sentiment.ranking for sentiment in sentiments]
        ordered = sorted(dict.fromkeys(titles), key=lambda title: (title != COMPLAINTS, title != PRAISE))
        self._sentiment_of_ranking = {title: titles.index(title) for title in ordered}
        for title in ordered:
            self._group(
                title, np.flatnonzero(np.array([t == title for t in titles])[sentiment_of_quad]), encode
            )
        cells = np.ones(len(sentiment_of_quad)), (store.review_of_quad, self.theme_of_quad)
        # [reviews, themes]: 1 where a review has a theme, however often it says so.
        self.members = sparse.csc_array(cells, shape=(store.census.read, len(self.themes))).sign()

    def rank(self, quads: Indexes, depth: Depth) -> list[Ranking]:
        """Complaints, praise and then each other sentiment, among `quads`."""
        rankings = []
        for title, sentiment in self._sentiment_of_ranking.items():
            own = {t: quads[self.theme_of_quad[quads] == t.number] for t in self.themes if t.ranking == title}
            sizes = {theme: size for theme in own if (size := self._reviews(own[theme]))}
            named = sorted((theme for theme in sizes if not theme.is_rest), key=lambda theme: -sizes[theme])
            rows = [self._row(theme, own[theme], depth) for theme in named[: depth.themes]]
            rest = [self._row(theme, own[theme], depth) for theme in sizes if theme.is_rest]
            if sizes:
                reviews = self._reviews(np.concatenate(list(own.values())))
                rankings.append(Ranking(title, sentiment, reviews, rows, rest))
        return rankings

    def _group(self, title: str, quads: Indexes, encode: Encode | None) -> None:
        mentions, mention_of = np.unique(self._store.mentions.codes[quads], return_inverse=True)
        phrases: Counter[Phrase] = Counter()
        for mention, count in zip(mentions.tolist(), np.bincount(mention_of).tolist(), strict=True):
            phrases[self._phrases[mention]] += count
        if encode is None:
            names, theme_of = grouping.by_word(phrases)
        else:
            limit = max(grouping.MAX_ENCODED * len(quads) // len(self._worth), grouping.MAX_ENCODED // 20)
            names, theme_of = grouping.by_meaning(phrases, encode, limit)
        # A quad with no words at all says nothing, not even that it is general.
        placed = [
            theme_of[self._phrases[m]] if any(self._mentions[m]) else (OTHER, 0) for m in mentions.tolist()
        ]
        labels = np.array([label for label, _ in placed])[mention_of]
        self._worth[quads] *= np.array([fit for _, fit in placed])[mention_of]

        pairs = np.unique(np.stack([labels, self._store.review_of_quad[quads]])[:, labels >= 0], axis=1)
        sizes = Counter(pairs[0].tolist())
        largest = sorted(sizes, key=lambda label: (-sizes[label], names[label]))[:MAX_THEMES]
        shown = [label for at, label in enumerate(largest) if at < _ALWAYS_SHOWN or sizes[label] > 1]
        labels[~np.isin(labels, [*shown, GENERAL])] = OTHER
        for label in shown:
            # "Works" may have a capital only because it came first in its sentence.
            if names[label].istitle() and names[label].lower() in self._sample:
                names[label] = names[label].lower()
        rest = {GENERAL: _GENERAL_NAMES.get(title, "general remarks"), OTHER: "everything else"}
        for label in (*shown, *rest):
            if (is_own := labels == label).any():
                self.theme_of_quad[quads[is_own]] = len(self.themes)
                self.themes.append(
                    Theme(len(self.themes), rest.get(label) or names[label], title, label in rest)
                )

    def _reviews(self, quads: Indexes) -> int:
        return len(np.unique(self._store.review_of_quad[quads]))

    def _row(self, theme: Theme, quads: Indexes, depth: Depth) -> Row:
        store = self._store
        reviews = np.unique(store.review_of_quad[quads])
        copies = Counter(store.text_of_review[reviews].tolist())
        wording_of = self._wording_of_quad[quads]
        codes, inverse, counts = np.unique(wording_of, return_inverse=True, return_counts=True)
        scores = np.bincount(inverse, self._worth[quads]) / np.sqrt(counts)
        wordings: dict[str, Wording] = {}
        for code in codes[np.argsort(-scores, kind="stable")[:_CANDIDATES]]:
            own = quads[wording_of == code]
            index = store.mentions.codes[own[store.merits[own].argmax()]]
            mention, (subject, remark, _) = self._mentions[index], self._phrases[index]
            if remark and not subject:
                mention = mention._replace(aspect="")  # a pronoun, or the product
            said = gist(mention.opinion or mention.sentence or mention.aspect)
            if said not in wordings:
                quotes = self._quotes(own, copies, depth.quotes)
                text = _wording(mention, quotes, theme)
                if quotes and quotes[0].text.startswith(text) and text[1:2].islower():
                    text = text[0].lower() + text[1:]  # the capital only began a sentence
                wordings[said] = Wording(text, self._reviews(own), quotes)
            if len(wordings) == depth.wordings:
                break
        return Row(theme, len(reviews), len(quads), len(reviews) - len(copies), list(wordings.values()))

    def _quotes(self, quads: Indexes, copies: Counter[int], limit: int) -> list[Quote]:
        """The surest, and no two alike."""
        store = self._store
        quotes: dict[str, Quote] = {}
        for quad in quads[np.argsort(-store.merits[quads], kind="stable")[:_CANDIDATES]]:
            if len(quotes) == limit or store.merits[quad] < 0:
                break
            row, pieces, _ = store.example(quad)
            review = int(store.review_of_quad[quad])
            quote = Quote(pieces, row, review, copies[store.text_of_review[review]])
            quotes.setdefault(key(quote.text), quote)
        return list(quotes.values())


def _wording(mention: Mention, quotes: list[Quote], theme: Theme) -> str:
    """The spans in the order that they were written in, without an aspect that the theme's name gives."""
    if not mention.opinion or not mention.aspect or key(mention.aspect) == key(theme.name):
        return mention.opinion or mention.sentence or mention.aspect
    pieces = quotes[0].pieces if quotes else ()
    marked = [at for at, piece in enumerate(pieces) if piece.is_aspect or piece.is_opinion]
    if not any(piece.is_aspect for piece in pieces) or not any(piece.is_opinion for piece in pieces):
        return f"{mention.aspect} … {mention.opinion}"
    between = list(enumerate(pieces))[marked[0] : marked[-1] + 1]
    return "".join(
        piece.text if at in marked or len(piece.text) <= _MAX_GAP else " … " for at, piece in between
    )
