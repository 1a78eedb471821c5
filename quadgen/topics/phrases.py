"""What an opinion is about, in its own words: without pronouns, the product's name and mere praise or blame.

This needs no model. The word lists are English.
"""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import dropwhile
from statistics import median
from typing import NamedTuple


def _listed(words: str) -> frozenset[str]:
    return frozenset(words.split())


_FILLER = _listed("""
    i me my we us our you your u he him his she her it its they them their this that these those one ones
    everything anything something nothing all both a an the and or but so as at by for from in of on to with
    what how am is are was were be been being has have had do does did will would can could not no n t s m d
    ll re ve don dont doesn didn isn wasn aren won wouldn couldn cant im ever never very really too quite
    pretty just still also such much many more most lot lots little bit absolutely totally completely
    extremely highly truly definitely simply overall always again far here there even only own new whole
    entire any without haven hasn hadn seem seems please pls plz need needs
""")
_VERDICTS = _listed("""
    good great nice fine ok okay best better excellent amazing awesome wonderful fantastic brilliant superb
    super perfect perfectly outstanding exceptional incredible phenomenal terrific fabulous magnificent
    marvellous lovely decent cool top notch wow well love loves loved loving adore like likes liked enjoy
    enjoys enjoyed enjoying favourite favorite happy happier glad pleased delighted satisfied impressed
    impressive recommend recommended recommending thank thanks appreciate bad worse worst poor terrible
    horrible awful dreadful appalling atrocious pathetic useless rubbish garbage trash junk crap crappy shit
    suck sucks lousy hopeless stupid ridiculous joke hate hated hates dislike disappointed disappointing
    disappointment unhappy dissatisfied annoying annoyed frustrating frustrated irritating infuriating
    disgusting unacceptable sad shame regret avoid beware mediocre average meh problem problems issue issues
    complain complaint complaints fix improve improvement improvements nonsense dumb shite horrendous abysmal
""")
_IDIOMS = re.compile(
    r"\b(wasted? (of |your |my )?(time|money)|(one|two|five|zero|\d) stars?|buy (it |this )?again"
    r"|(never|don t|do not|won t|will not) (ever )?(buy|bother|use|using|return|go back|come back))\b"
)
# Whatever is reviewed, these mean the whole of it.
_WHOLE = _listed("product item thing stuff purchase buy company brand place device experience")
# Often written with a capital, and yet parts of a product.
_TECHNOLOGY = _listed("wifi fi bluetooth internet android ios windows")

_WORD = re.compile(r"[^\W_]+")
_IN_CONTEXT = re.compile(r"[^\W_]+|[.!?\n]")
_PLURAL = re.compile(r"(?<=\w\w)(?:ies?|ys?|s|(?:s|(?<=[xzho]))es?)$")

_CANDIDATES = 40  # the commonest aspects, among which the product's name is looked for
_MIN_ASPECT_SHARE = 0.01
_MIN_AFTER_THIS = 0.05  # of a word's uses: "this app"
_MIN_CAPITALISED = 0.3  # of its uses inside a sentence: many people write "uber"
_RUNNER_UP = 0.25  # a second name is used at least this often, compared with the first


class Mention(NamedTuple):
    """A quad's words, with "" for an implicit span. `sentence` stands in for an implicit opinion."""

    aspect: str
    opinion: str
    sentence: str = ""


class Phrase(NamedTuple):
    """The parts of a mention that say something in particular. General praise or blame has neither."""

    subject: str
    remark: str
    # What is encoded. Without its verdict, "sounds lovely" lies nearer to "sound" than to "looks lovely".
    text: str


def phrase(mention: Mention, product: frozenset[str]) -> Phrase:
    """Of "great sound" there stays "sound", and of "this app crashes", in reviews of an app, "crashes"."""
    subject = _subject(mention.aspect, product)
    remark = mention.opinion or ("" if subject else mention.sentence)
    if remark[1:2].islower():
        remark = remark[0].lower() + remark[1:]  # most likely, the capital began a sentence
    if _is_general(remark, product):
        remark = ""
    words = f"{subject} {remark}".lower().split()
    kept = [word for word in words if _bare(word) not in _VERDICTS and key(_bare(word)) not in product]
    return Phrase(subject, remark, " ".join(kept or words))


@lru_cache(maxsize=65_536)
def key(text: str) -> str:
    """What spellings of a term share, whatever their case, punctuation and number."""
    return " ".join(_PLURAL.sub("", word) for word in _words(text)) or text


def gist(text: str) -> str:
    """What "slow", "very slow" and "so slow!" share."""
    return key(" ".join(word for word in _words(text) if word not in _FILLER) or text)


def product_names(aspects: Counter[str], texts: Iterable[str]) -> frozenset[str]:
    """The keys of what reviewers call the product: the noun after "this", and its proper name."""
    heads: Counter[str] = Counter()
    for aspect, count in aspects.items():
        if (words := _words(aspect)) and words[-1] not in _FILLER:
            heads[key(words[-1])] += count
    least = max(2, _MIN_ASPECT_SHARE * heads.total())
    candidates = {head for head, count in heads.most_common(_CANDIDATES) if count >= least}
    uses, after_this, inside, capitalised = _uses(candidates | set(map(key, _WHOLE)), texts)

    least = min(2, max(after_this.values(), default=0))
    nouns = {word: n for word, n in after_this.items() if n >= max(least, _MIN_AFTER_THIS * uses[word])}
    rates = {word: capitalised[word] / count for word, count in inside.items() if word in candidates}
    # German gives every noun a capital, which then says nothing.
    if len(rates) > 2 and median(rates.values()) >= _MIN_CAPITALISED:
        rates = {}
    proper = {
        word: heads[word]
        for word in rates.keys() - map(key, _TECHNOLOGY)
        if rates[word] >= _MIN_CAPITALISED and capitalised[word] > 1
    }
    return frozenset(
        word
        for counts in (nouns, proper)
        for word, count in counts.items()
        if word in candidates and count >= _RUNNER_UP * max(counts.values())
    )


def _uses(candidates: set[str], texts: Iterable[str]) -> tuple[Counter[str], ...]:
    """How often each word is used: at all, after "this", inside a sentence, and there with a capital."""
    uses, after_this, inside, capitalised = (Counter[str]() for _ in range(4))
    for text in texts:
        words = [".", ".", *_IN_CONTEXT.findall(text)]
        for earlier, before, word in zip(words, words[1:], words[2:], strict=False):
            if (term := key(word)) in candidates:
                uses[term] += 1
                # "At this price" is not about a product that is called "price".
                after_this[term] += before.lower() in ("this", "these") and earlier.lower() != "at"
                if before.isalnum():
                    inside[term] += 1
                    capitalised[term] += word[0].isupper() and not word[:2].isupper()
    return uses, after_this, inside, capitalised


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _bare(word: str) -> str:
    return word.strip(".,!?").removesuffix("'s")


def _is_product(word: str, product: frozenset[str]) -> bool:
    return word in _WHOLE or word.removesuffix("s") in _WHOLE or key(word) in product


@lru_cache(maxsize=65_536)
def _subject(aspect: str, product: frozenset[str]) -> str:
    words = [word for word in _words(aspect) if word not in _FILLER]
    if not words or _is_product(words[-1], product) or _is_general(aspect, product):
        return ""
    # "The Uber driver" is a driver.
    return " ".join(
        dropwhile(lambda word: word.lower() in _FILLER or key(_bare(word)) in product, aspect.split())
    )


@lru_cache(maxsize=65_536)
def _is_general(remark: str, product: frozenset[str]) -> bool:
    words = _IDIOMS.sub("", " ".join(_words(remark))).split()
    return all(word in _FILLER or word in _VERDICTS or _is_product(word, product) for word in words)
