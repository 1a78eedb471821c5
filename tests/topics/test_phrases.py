from collections import Counter

import pytest

from quadgen.topics.phrases import Mention, key, phrase, product_names


@pytest.mark.parametrize(
    "spellings",
    [
        *(
            "portion Portions",
            "battery batteries",
            "movie movies",
            "box boxes",
            "glass glasses",
            "case cases",
        ),
        *("dish dishes", "menu menus", "bus buses", "shoe shoes", "key keys", "ad ads", "Wi-Fi wi/fi"),
    ],
)
def test_singular_and_plural_have_one_key(spellings):
    assert len(set(map(key, spellings.split()))) == 1


def test_other_words_keep_their_own_keys():
    words = ["car", "care", "plan", "plane", "suit", "suite", "rat", "rate", "👍", "👎"]
    assert len(set(map(key, words))) == len(words)


@pytest.mark.parametrize(
    ("mention", "text"),
    [
        (("battery", "drains fast"), "battery drains fast"),
        (("battery", "really not very good"), "battery"),
        (("battery", "", "The battery, again."), "battery"),
        (("app", "crashes"), "crashes"),
        (("Zipp driver", "rude"), "driver rude"),
        (("the $5 fee", "bad"), "$5 fee"),
        (("Zipp's map", "worse than Zipp said"), "map than said"),
        (("it", "doesn't work"), "doesn't work"),
        (("", "", "I was charged twice."), "i was charged twice."),
        (("this little app", "love"), ""),
        (("Zipp", "the worst"), ""),
        (("products", "a waste of money"), ""),
        (("", "please fix this"), ""),
        (("They", "", "Five stars!"), ""),
    ],
)
def test_a_phrase_keeps_what_is_particular(mention, text):
    assert phrase(Mention(*mention), frozenset(map(key, ["app", "Zipp"]))).text == text


def names(texts, *aspects):
    return product_names(Counter(aspects * 5), texts * 2)


def test_the_product_is_what_follows_this_and_what_has_a_capital():
    texts = [
        "I like this kettle.",
        "My Boilo is loud.",
        "Good lid at this price.",
        "Lid and Bluetooth broke.",
    ]
    assert names(texts, "kettle", "Boilo", "lid", "price", "Bluetooth") == {"kettle", "boilo"}


def test_a_part_that_sometimes_follows_this_is_not_the_product():
    assert names(["I like this app."] * 9 + ["I hate this update."], "app", "update") == {"app"}


def test_capitals_say_nothing_where_every_noun_has_one():
    assert names(["Das Essen und der Wein sind gut, der Kellner nicht."], "Essen", "Wein", "Kellner") == set()
