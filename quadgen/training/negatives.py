"""Seq2Path's wrong paths: recombined gold elements (D1) and a first model's own mistakes (D2)."""

import math
import random
from collections.abc import Iterable, Sequence

from quadgen.targets.format import TargetFormat
from quadgen.targets.sentences import Placed
from quadgen.targets.spelling import Speller
from quadgen.training.examples import Example, Target


def recombined(quads: Sequence[Placed], limit: int, chance: random.Random) -> list[Placed]:
    """Up to `limit` of the quads that mix these quads' elements and are none of them."""
    choices = [list(dict.fromkeys(values)) for values in zip(*quads, strict=True)]
    count = math.prod(map(len, choices)) if quads else 0
    mixes = []
    # Drawn by number, since a long review has too many to list.
    for number in chance.sample(range(count), min(count, limit + len(quads))):
        values = []
        for choice in choices:
            number, index = divmod(number, len(choice))
            values.append(choice[index])
        mixes.append(Placed(*values))
    return [mix for mix in mixes if mix not in quads][:limit]


def with_negatives(
    example: Example, quads: Iterable[Placed], form: TargetFormat, speller: Speller
) -> Example:
    """Add the quads that do not read as a gold one. Their loss covers only the verdict and the end."""
    verdict, source = form.template.verdict, form.source(example.sentence.view)
    assert verdict is not None
    parts = form.template.parts(form.orders[0])
    gold = {form.write_quad(quad, source, parts) for quad in example.sentence.quads}
    written = dict.fromkeys(form.write_quad(quad, source, parts) for quad in quads)
    scored = len(speller.sequence(f"{verdict.drop} {form.template.suffix}".split()))
    wrong = [
        Target(speller.sequence(form.wrap(f"{path} {verdict.drop}")), scored)
        for path in written
        if path not in gold
    ]
    return example._replace(targets=example.targets + wrong)
