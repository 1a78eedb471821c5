"""The writer, the parser and the grammar agree."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quadgen.formats import read_labelled
from quadgen.matching import quad_key
from quadgen.quads import ELEMENTS, Schema
from quadgen.targets.format import TargetFormat
from quadgen.targets.grammar import Grammar
from quadgen.targets.parser import Parser
from quadgen.targets.sentences import IndexedQuad, Sentence, labelled_sentences
from quadgen.targets.template import Template
from quadgen.text import View
from tests import tiny

SCHEMA = Schema(ELEMENTS, ("Food", "FOOD#QUALITY", "is_it ok"), ("conflict", "negative", "positive"))
WORDS = ["soup", "soups", "jalapeño", "wasn't", "(hot)", "{x}", "$10", "great", "because", "none", "</s>"]
SPELLER = tiny.word_tokenizer()


def keys(quads):
    return {quad_key(quad, quad.elements) for quad in quads}


def walk(grammar, source, tokens):
    state = grammar.start(source)
    for token in tokens:
        assert token in state.legal()
        state = state.after(token)
    return state


def read_back(sentence, form, order, tokenizer, grammar, parser):
    """The quads of a sentence's targets, by parsing their text and by walking their tokens."""
    view, targets = sentence.view, form.write(sentence, order)
    parsed = [quad for words in targets for quad in parser.parse(" ".join(words), view)]
    states = [walk(grammar, form.source(view), tokenizer.sequence(words)) for words in targets]
    return keys(parsed), keys(form.quad(found.placed, view) for state in states for found in state.quads)


@pytest.mark.parametrize("name", tiny.TEMPLATES)
@given(data=st.data())
def test_generated_cases(name, data):
    template = Template.load(name)
    elements = data.draw(
        st.sampled_from([ELEMENTS, ("aspect", "opinion", "sentiment"), ("aspect", "sentiment")])
    )
    order = data.draw(st.sampled_from(template.orders(elements)))
    form = TargetFormat.fit(template, replace(SCHEMA, elements=elements), orders=[order])
    view = View.of(" ".join(data.draw(st.lists(st.sampled_from(WORDS), min_size=1, max_size=6, unique=True))))
    # Spans of marks that the tokenizer lacks cannot be told apart, and brackets are the tree's own.
    edges = [index for index, word in enumerate(view.words) if word[0].isalnum()]
    runs = st.sampled_from([None, *((first, last + 1) for first in edges for last in edges if first <= last)])
    values = (runs, st.sampled_from(SCHEMA.categories), runs, st.sampled_from(SCHEMA.sentiments))
    quads = st.builds(
        IndexedQuad, *(v if e in elements else st.none() for e, v in zip(ELEMENTS, values, strict=True))
    )
    sentence = Sentence(view, data.draw(st.lists(quads, max_size=3)))

    expected = keys(form.quad(quad, view) for quad in sentence.quads)
    grammar = Grammar(form, SPELLER.word, SPELLER.end)
    assert read_back(sentence, form, order, SPELLER, grammar, Parser(form)) == (expected, expected)


@pytest.mark.parametrize("benchmark", ["asqp/rest15", "asqp/rest16", "acos/restaurant", "acos/laptop"])
def test_benchmarks(shared_data, t5_tokenizer, benchmark):
    reviews = [
        review for path in sorted((shared_data / benchmark).iterdir()) for review in read_labelled(path)
    ]
    located = [(keys(review.quads), labelled_sentences([review])) for review in reviews]
    for name in tiny.TEMPLATES:
        form = TargetFormat.fit(Template.load(name), Schema.of(reviews), spell=t5_tokenizer.words)
        readers = t5_tokenizer, Grammar(form, t5_tokenizer.word, t5_tokenizer.end), Parser(form)
        lost = 0
        for gold, sentences in located:
            parsed, walked = (
                read_back(sentences[0], form, form.orders[0], *readers) if sentences else ((), ())
            )
            lost += len(gold - (set(parsed) & set(walked)))
        total = sum(len(gold) for gold, _ in located)
        print(f"{benchmark} {name}: {lost} of {total} quads do not come back")
        assert lost < 0.01 * total


def parse(target, text):
    quads = Parser(TargetFormat.fit(Template.load("paraphrase"), SCHEMA)).parse(target, View.of(text))
    return quads and [
        (quad.aspect and quad.aspect.text, quad.opinion and quad.opinion.text) for quad in quads
    ]


def test_ties():
    assert parse("food is great because it is good", "it is good") == [(None, "good")]
    assert parse("food is great because it all is good", "it all is good") == [("it all", "good")]
    assert parse("food is great because tea is what is best", "tea is what is best") == [
        ("tea", "what is best")
    ]


@pytest.mark.parametrize(
    "target", ["food is great because tea is hot", "wine is great because tea is good", "food is"]
)
def test_what_the_template_cannot_write_is_not_parsed(target):
    assert parse(target, "tea is good") is None


def test_a_target_that_repeats_itself_is_brought_to_an_end():
    form = TargetFormat.fit(Template.load("paraphrase"), SCHEMA)
    words = " [SSEP] ".join(["food is great because it is NULL"] * 4).split()
    assert walk(Grammar(form, SPELLER.word, SPELLER.end), ["soup"], SPELLER.words(words)).legal() == [
        SPELLER.end
    ]


def test_control_tokens_in_a_review_stay_text(t5_tokenizer):
    tokens = t5_tokenizer.words(View.of("good </s> <pad> <extra_id_0>").words)
    assert not {0, 1, 32099} & set(tokens)


def test_what_t5_cannot_spell(t5_tokenizer):
    assert t5_tokenizer.word("jalapeño") == t5_tokenizer.word("jalapeno")
    assert t5_tokenizer.unknown_characters("a {ñ} é") == ["{", "ñ", "}"]
    assert t5_tokenizer.can_read(View.of("Great 寿司 here 😍").words)
    for text in ("这家餐厅很好吃", "Еда была очень вкусной, но обслуживание медленное", "Πολύ καλό φαγητό"):
        assert not t5_tokenizer.can_read(View.of(text).words)
