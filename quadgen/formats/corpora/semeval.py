"""SemEval's XML: 2014's aspect terms, and the opinions of 2015 and 2016."""

from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from quadgen.errors import QuadgenError
from quadgen.formats.records import span_of
from quadgen.formats.source import Source
from quadgen.quads import Quad, Review

_ATTRIBUTES = {"term": "aspect", "target": "aspect", "category": "category", "polarity": "sentiment"}


def recognises(source: Source) -> bool:
    return source.suffix == ".xml" or source.begins_with(b"<?xml", b"\xef\xbb\xbf<?xml")


def read(source: Source) -> Iterator[Review]:
    try:
        root = ElementTree.parse(source.path).getroot()  # XML names its own encoding
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise QuadgenError(
            f"{source.name} is not well-formed XML ({error}). Mend it, or get it again."
        ) from error
    sentences = _named(root, "sentence")
    if not sentences:
        raise QuadgenError(
            f"{source.name} is in a format that quadgen does not read: XML with no <sentence>, so not "
            "SemEval's. Save it as CSV."
        )
    # Categories count only where there are no terms. A file with neither is not labelled.
    kinds = (("aspectterm", "opinion"), ("aspectcategory",))
    tags = next((tags for tags in kinds if any(_named(sentence, *tags) for sentence in sentences)), ())
    for number, sentence in enumerate(sentences, 1):
        yield _review(sentence, tags, source.at(number, "sentence"))


def _review(sentence: ElementTree.Element, tags: tuple[str, ...], origin: str) -> Review:
    if not (texts := _named(sentence, "text")):
        raise QuadgenError(f"{origin}: there is no <text>. Give each <sentence> one.")
    text, fields = "".join(texts[0].itertext()), _attributes(sentence)
    # The annotators passed over these, whatever they say.
    if fields.pop("outofscope", "").lower() == "true" or not tags:
        return Review(text, None, fields=fields, whole=True, origin=origin)
    quads = [_quad(_attributes(label), text, origin) for label in _named(sentence, *tags)]
    return Review(text, quads, fields=fields, whole=True, origin=origin)


def _quad(label: dict[str, str], text: str, origin: str) -> Quad:
    values: dict[Any, Any] = {
        element: label[name] for name, element in _ATTRIBUTES.items() if label.get(name, "").strip()
    }
    if "aspect" not in values and "category" not in values:
        raise QuadgenError(f"{origin}: a label has no term, target or category. Give it one, or remove it.")
    if "aspect" in values:
        values["aspect"] = span_of(values["aspect"], text, label.get("from"), label.get("to"))
    if "sentiment" in values:
        values["sentiment"] = values["sentiment"].strip().lower()
    return Quad(**values, elements=tuple(values))


def _named(parent: ElementTree.Element, *names: str) -> list[ElementTree.Element]:
    return [node for node in parent.iter() if node.tag.rpartition("}")[2].lower() in names]


def _attributes(node: ElementTree.Element) -> dict[str, str]:
    return {name.lower(): value for name, value in node.items()}
