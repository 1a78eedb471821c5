"""Seq2Path's wrong paths: recombined gold elements (D1) and a first model's own mistakes (D2)."""

import math
import random
from collections.abc import Iterable, Sequence

from quadgen.targets.format import TargetFormat
from quadgen.targets.sentences import IndexedQuad
from quadgen.targets.tokenizer import WordTokenizer
from quadgen.training.task import Example, Target


def recombined(quads: Sequence[IndexedQuad], limit: int, chance: random.Random) -> list[IndexedQuad]:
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
        mixes.append(IndexedQuad(*values))
    return [mix for mix in mixes if mix not in quads][:limit]


def with_negatives(
    example: Example, quads: Iterable[IndexedQuad], target_format: TargetFormat, tokenizer: WordTokenizer
) -> Example:
    """Add the quads that do not read as a gold one. Their loss covers only the verdict and the end."""
    verdict, source = target_format.template.verdict, target_format.source(example.sentence.view)
    assert verdict is not None
    parts = target_format.template.parts(target_format.orders[0])
    gold = {target_format.write_quad(quad, source, parts) for quad in example.sentence.quads}
    written = dict.fromkeys(target_format.write_quad(quad, source, parts) for quad in quads)
    scored = len(tokenizer.sequence(f"{verdict.drop} {target_format.template.suffix}".split()))
    wrong = [
        Target(tokenizer.sequence(target_format.wrap(f"{path} {verdict.drop}")), scored)
        for path in written
        if path not in gold
    ]
    return example._replace(targets=example.targets + wrong)
