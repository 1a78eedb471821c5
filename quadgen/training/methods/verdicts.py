"""Teaching a model to tell right quads from wrong ones: at the end of a Seq2Path path, or when asked."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

from quadgen.targets.format import TargetFormat
from quadgen.targets.grammar import first_difference
from quadgen.targets.sentences import IndexedQuad, Sentence
from quadgen.targets.tokenizer import WordTokenizer
from quadgen.text import letters
from quadgen.training.task import Example, Target

# A verdict counts for this many other tokens, on average. At 1 it is hardly learned in a short run.
_VERDICT_WEIGHT = 3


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


def halves(sentences: Sequence[Sentence], seed: int) -> list[int]:
    """0 or 1 for each sentence. Repeats of a text are in the same half."""
    keys = [letters(" ".join(sentence.view.words)) for sentence in sentences]
    distinct = list(dict.fromkeys(keys))
    second = set(random.Random(seed).sample(distinct, len(distinct) // 2))
    return [int(key in second) for key in keys]


def with_verdicts(
    example: Example, wrong: Iterable[IndexedQuad], target_format: TargetFormat, tokenizer: WordTokenizer
) -> Example:
    """Add `keep` for each gold quad, and `drop` for each of `wrong` that does not read as a gold one.

    The model must not learn to write a wrong quad, so the loss skips it.
    """
    verdict, source = target_format.verdict, target_format.source(example.sentence.view)
    assert verdict is not None
    is_right = {tuple(target_format.question(quad, source)): False for quad in wrong}
    is_right |= {tuple(target_format.question(quad, source)): True for quad in example.sentence.quads}

    endings = {
        keep: tokenizer.sequence(f"{word} {target_format.template.suffix}".split())
        for keep, word in ((True, verdict.keep), (False, verdict.drop))
    }
    parting = first_difference(endings[True], endings[False])

    def target(words: Sequence[str], keep: bool) -> Target:
        question, ending = tokenizer.words(words), endings[keep]
        if target_format.judge:
            return Target([*question, ending[parting]], [0.0] * len(question) + [1.0], (keep, len(question)))
        weights = [float(keep)] * len(question) + [1.0] * len(ending)
        return Target(question + ending, weights, (keep, len(question) + parting))

    # A path is its quad's only target.
    others = example.targets if target_format.judge or not example.sentence.quads else []
    return example._replace(targets=others + [target(*item) for item in is_right.items()])


def sampled(example: Example, count: int, answers: Sequence[bool], chance: random.Random) -> Example:
    """With at most `count` verdicts of each of these answers, since each costs as much as a whole target."""
    kinds: dict[bool | None, list[Target]] = defaultdict(list)
    for target in example.targets:
        kinds[target.verdict[0] if target.verdict else None].append(target)
    for keep in answers:
        kinds[keep] = chance.sample(kinds[keep], min(count, len(kinds[keep])))
    return example._replace(targets=[*chain.from_iterable(kinds.values())])


def balanced(examples: Sequence[Example]) -> list[Example]:
    """Weigh the verdicts' tokens so that `keep` and `drop` count alike, however rare either is."""
    counts = Counter(target.verdict[0] for e in examples for target in e.targets if target.verdict)

    def weighted(target: Target) -> Target:
        if not target.verdict:
            return target
        keep, position = target.verdict
        weights = list(target.weights)
        weights[position] = _VERDICT_WEIGHT * counts.total() / len(counts) / counts[keep]
        return target._replace(weights=weights)

    return [example._replace(targets=list(map(weighted, example.targets))) for example in examples]
