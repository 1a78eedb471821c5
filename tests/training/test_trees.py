import pytest

from quadgen.models.syntax import Tree
from quadgen.targets.sentences import Sentence
from quadgen.text import View
from quadgen.training.methods import trees
from quadgen.training.task import Example, Target
from tests import tiny
from tests.models.baselines import toy

LINEARISED = "( root was ( nsubj soup ( det the ) ) ( acomp cold ) )"


def test_a_tree_is_written_depth_first_without_punctuation():
    tree = Tree([0] * 5, [1, 2, 2, 2, 2], ["det", "nsubj", "ROOT", "acomp", "punct"])
    assert " ".join(trees.linearised(["the", "soup", "was", "cold", "."], tree)) == LINEARISED


def test_a_tree_may_be_deeper_than_pythons_stack():
    chain = Tree([0] * 2000, [0, *range(1999)], ["conj"] * 2000)
    assert trees.linearised(["and"] * 2000, chain) == ["(", "conj", "and"] * 2000 + [")"] * 2000


@toy.needs_spacy
def test_a_tree_weighs_as_much_as_the_quads_and_its_prompt_nothing():
    tokenizer, quads = tiny.word_tokenizer(), Target.of([5, 6, 7, 1])
    example = Example([1], [quads], Sentence(View.of("The soup was cold."), []))
    [(_, [first, tree], _)] = trees.with_trees([example], tokenizer, lowercase=True)
    assert (first, tree.tokens) == (quads, tokenizer.sequence(["syntax", *LINEARISED.split()]))
    assert sum(tree.weights) == pytest.approx(4)
    assert not any(tree.weights[: len(tokenizer.word("syntax"))])
