"""The opinion tree's second task: from the same encoder pass, write the sentence's dependency tree."""

from collections import defaultdict
from collections.abc import Sequence

from quadgen.models import syntax
from quadgen.models.syntax import Tree
from quadgen.targets.tokenizer import WordTokenizer
from quadgen.training.task import Example, Target

# Given to the decoder and never predicted, so it does not compete with the start of a quad.
_PROMPT = "syntax"


def linearised(words: Sequence[str], tree: Tree) -> list[str]:
    """Depth first, without punctuation: `( root was ( nsubj soup ( det the ) ) ( acomp cold ) )`."""
    children: dict[int | None, list[int]] = defaultdict(list)
    for index, head in enumerate(tree.heads):
        children[None if head == index else head].append(index)
    written: list[str] = []
    # A stack and not recursion, since an unsplit review can make a very deep tree. None closes a bracket.
    waiting: list[int | None] = [*reversed(children[None])]
    while waiting:
        if (node := waiting.pop()) is None:
            written.append(")")
        elif tree.relations[node] != "punct" or children[node]:
            written += ["(", tree.relations[node].lower(), words[node]]
            waiting += [None, *reversed(children[node])]
    return written


def with_trees(examples: Sequence[Example], tokenizer: WordTokenizer, *, lowercase: bool) -> list[Example]:
    """A tree weighs as much as its sentence's other targets, though it is several times as long."""
    trees = syntax.parse([tuple(example.sentence.view.words) for example in examples])
    prompt = tokenizer.words([_PROMPT])

    def with_tree(example: Example) -> Example:
        words = example.sentence.view.words
        spelled = [word.lower() for word in words] if lowercase else words
        tokens = tokenizer.sequence(linearised(spelled, trees[tuple(words)]))
        weights = [0.0] * len(prompt) + [example.weight / len(tokens)] * len(tokens)
        return example._replace(targets=[*example.targets, Target(prompt + tokens, weights)])

    return list(map(with_tree, examples))
