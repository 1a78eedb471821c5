"""What a set of sentiment labels means to a reader: their order, their colours, and which are praise."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import cycle

from quadgen.report.groups import Group, Grouping, commonest

MAX_SENTIMENTS = 8
PRAISE, COMPLAINTS = "Praise", "Complaints"

# Only a label that says so is praise or criticism. `2` or `surprise` is shown under its own name.
_STRONG = r"(very|strongly)[ _-]"
_POSITIVE, _NEGATIVE = r"(pos|positi(ve?|vo|va|f|ef)|good|great)", r"(neg|n[eé]gati(ve?|vo|va|f|ef)|bad)"
_KNOWN = [
    (_STRONG + _POSITIVE, "#0b4079", PRAISE),
    (_POSITIVE, "#2470b3", PRAISE),
    (r"neu|neutr(al|e|o|aal)|ok", "#c5cad1", None),
    (_NEGATIVE, "#f08c2e", COMPLAINTS),
    (_STRONG + _NEGATIVE, "#a84300", COMPLAINTS),
]
# Paul Tol's "muted" scheme, which stays distinct with each common kind of colour blindness.
_OTHER_COLOURS = ("#882255", "#44aa99", "#ddcc77", "#332288", "#cc6677", "#88ccee", "#117733", "#999933")


@dataclass(frozen=True, slots=True)
class Sentiment:
    name: str
    colour: str
    # The title of the list in which its themes are ranked. `good` and `very good` share one.
    ranking: str

    @property
    def is_dark(self) -> bool:
        red, green, blue = bytes.fromhex(self.colour[1:])
        return 0.299 * red + 0.587 * green + 0.114 * blue < 120


def arrange(counts: Counter[str]) -> tuple[Grouping, list[Sentiment]]:
    """The labels from best to worst, followed by those of unknown meaning, and a Sentiment for each."""
    grouping = commonest(counts, MAX_SENTIMENTS)
    grouping.groups.sort(key=lambda group: (_rank(group), group.is_rest, group.name))
    spare_colours = cycle(_OTHER_COLOURS)
    sentiments: list[Sentiment] = []
    for group in grouping.groups:
        _, colour, ranking = (*_KNOWN, (None, None, None))[_rank(group)]
        if colour is None or any(colour == sentiment.colour for sentiment in sentiments):
            colour = next(spare_colours)
        if list(counts) == [""]:  # a task with no sentiment, such as aspect and opinion pairs
            sentiments.append(Sentiment("no sentiment", colour, "Most mentioned"))
        else:
            sentiments.append(Sentiment(group.name, colour, ranking or f"Most often “{group.name}”"))
    return grouping, sentiments


def _rank(group: Group) -> int:
    ranks = (rank for rank, (pattern, *_) in enumerate(_KNOWN) if re.fullmatch(pattern, group.name.lower()))
    return next(ranks, len(_KNOWN))
