from collections import Counter
from itertools import product

import pytest

from quadgen.topics.phrases import Mention, phrase
from quadgen.topics.themes import GENERAL, by_meaning, load_encoder


def said(aspect, opinion):
    return phrase(Mention(aspect, opinion), frozenset())


CONNECTION = [said("", "won't connect"), said("", "drops the wifi"), said("connection", "")]
BATTERY = [said("battery", "dies quickly"), said("batteries", ""), said("battery life", "short")]
DELIVERY = [said("delivery", "late"), said("shipping", "slow"), said("", "took weeks to arrive")]


@pytest.fixture
def encode(phrase_encoder):
    return load_encoder()


def grouped(themes):
    groups = {}
    for each, (label, _) in themes.theme_of.items():
        groups.setdefault(themes.names[label] if label >= 0 else label, set()).add(each)
    return groups


def test_phrases_of_one_meaning_are_one_theme_with_a_name_in_their_own_words(encode):
    phrases = Counter([*CONNECTION, *BATTERY, *DELIVERY, CONNECTION[2], BATTERY[0], DELIVERY[0]])
    assert grouped(by_meaning(phrases, encode)) == {
        "connection": set(CONNECTION),
        "battery": set(BATTERY),
        "delivery": set(DELIVERY),
    }


def test_praise_that_no_word_list_has_is_still_general(encode):
    general = [said("", ""), said("", "splendid")]
    assert grouped(by_meaning(Counter(general), encode)) == {GENERAL: set(general)}
    assert grouped(by_meaning(Counter([*general, BATTERY[0]]), encode)) == {
        GENERAL: set(general),
        "battery": {BATTERY[0]},
    }


def test_the_order_of_the_input_does_not_matter(encode):
    phrases = [*CONNECTION, *BATTERY, *DELIVERY]
    assert by_meaning(Counter(phrases), encode) == by_meaning(Counter(reversed(phrases)), encode)


def test_past_the_limit_phrases_are_placed_without_being_encoded(encode):
    remarks = [
        f"{verb} in {month}" for verb in ("failed", "let me down") for month in ("May", "June", "July")
    ]
    remarks += [f"{remark} again" for remark in remarks]
    phrases = Counter(said(*pair) for pair in product(("battery", "delivery", "screen"), remarks))
    encoded = []

    def counting(texts):
        encoded.extend(texts)
        return encode(texts)

    groups = grouped(by_meaning(phrases, counting, limit=18))
    assert len({each.text for each in phrases} & set(encoded)) == 18
    assert groups == {
        name: {p for p in phrases if p.subject == name} for name in ("battery", "delivery", "screen")
    }
