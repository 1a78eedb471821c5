"""Small reviews whose quads are known."""

from quadgen import Quad, Review, Span
from quadgen.report.summary import Options, Summary


def review(aspect="soup", opinion="cold", sentiment="negative", category="food", confidence=None, **fields):
    quad = Quad(aspect and Span(aspect), category, opinion and Span(opinion), sentiment, confidence)
    return Review(f"The {aspect} was {opinion}.", [quad], fields=fields)


def complaining(aspects, **fields):
    quads = [
        Quad(Span(aspect, 0, len(aspect)), "food", None, "negative", evidence=Span("", 0, 1))
        for aspect in aspects
    ]
    return Review(" ".join(aspects), quads, fields=fields)


def summarise(reviews, **options):
    """By aspect word, which needs no model."""
    return Summary(reviews, Options(themes=False, **options))


def by_name(summary, figures):
    return {theme.name: figures[theme.number] for theme in summary.themed.themes}
