"""The page as a reader meets it, in headless Chromium."""

import shutil
from dataclasses import replace

import pytest

from quadgen import Quad, Review, Span
from quadgen.formats import read_labelled
from quadgen.report import render_report
from quadgen.resources import DATA

QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def show(browser, tmp_path):
    """Open a report from a file, and check afterwards that it fetched nothing and logged no error."""
    path, page, requests, messages = tmp_path / "report.html", browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))

    def show(reviews, **options):
        path.write_text(render_report(reviews, **options), encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert (requests, messages) == ([path.as_uri()], [])


@pytest.fixture(scope="module")
def sample():
    reviews = read_labelled(DATA / "sample/train.jsonl")
    return [replace(review, fields={"date": f"2025-0{review.row % 3 + 1}-15"}) for review in reviews]


def words(locator):
    return [" ".join(text.split()) for text in locator.all_inner_texts()]


def open_every_row(page):
    page.evaluate("document.querySelectorAll('details').forEach(row => row.open = true)")


def test_the_overview_and_the_bars_show_the_counts(show, sample):
    page = show([*sample, Review("好吃", skipped="another script")])
    assert page.title() == "What 126 reviews say"
    assert words(page.locator("#overview dd")) == ["154", "50%", "8%", "42%", "16", "1"]
    assert words(page.locator("#skipped tr")) == ["1 another script"]
    food = page.locator("#categories .bar").first
    assert food.get_attribute("aria-label") == "31 positive, 5 neutral, 19 negative"
    widths = [segment.bounding_box()["width"] for segment in food.locator("> span").all()]
    assert [55 * width / sum(widths) for width in widths] == pytest.approx([31, 5, 19], abs=0.1)


def test_an_aspect_leads_to_its_highlighted_quotes(show, sample):
    criticised = show(sample).locator("#aspects .ranking", has_text="Most criticised")
    service = criticised.locator(".subject", has_text="slow, terrible")
    quote = service.locator("blockquote").first
    assert not quote.is_visible()
    service.locator("summary").click()
    assert words(service.locator("h4")) == ["slow ×2", "terrible ×1"]
    assert quote.inner_text() == "The burger was fine, but the service was slow."
    assert (words(quote.locator(".aspect")), words(quote.locator(".opinion"))) == (["service"], ["slow"])


def test_a_month_opens_from_the_keyboard(show, sample):
    page = show(sample, by="date")
    months = page.locator("#groups .part")
    assert words(months.locator("> summary .name")) == ["January 2025", "February 2025", "March 2025"]
    months.first.locator("> summary").press("Enter")
    assert words(page.locator("#groups h3:visible"))[:2] == ["Most praised", "Most criticised"]


def test_markup_in_any_input_stays_text(show):
    markup = """</blockquote><video title='a'>"b" &amp; {{ 7 * 7 }}<!--"""
    span = Span(markup, 0, len(markup))
    reviews = [
        Review(f"{markup} <br> end", [Quad(span, markup, span, markup)], fields={markup: markup}),
        Review("", fields={markup: markup}, skipped=markup),
    ]
    page = show(reviews, source=markup, by=markup)
    open_every_row(page)
    assert page.locator("video, br, script").count() == 0
    assert words(page.locator("blockquote")) == [f"{markup} <br> end"] * 3
    assert set(words(page.locator("bdi"))) == {markup}
    assert page.locator("#overview .bar").get_attribute("aria-label") == f"1 {markup}"


@pytest.mark.parametrize(
    ("elements", "has_categories", "ranking", "first_row"),
    [
        (("aspect", "opinion", "sentiment"), False, "Most praised", "tea 1 nice"),
        (("aspect", "category", "sentiment"), True, "Most praised", "tea 1"),
        (("category", "sentiment"), True, "Most praised", "drinks 1"),
        (("aspect", "opinion"), False, "Most mentioned", "tea 1 nice"),
        (("opinion", "sentiment"), False, "Most praised", "no aspect named 1 nice"),
    ],
)
def test_a_task_with_fewer_elements(show, elements, has_categories, ranking, first_row):
    values = {"aspect": Span("tea"), "category": "drinks", "opinion": Span("nice"), "sentiment": "positive"}
    quad = Quad(**{element: values[element] for element in elements}, elements=elements)
    page = show([Review("nice tea", [quad], fields={"shop": "North"})], by="shop")
    assert page.locator("#categories").count() == has_categories
    assert words(page.locator("#aspects h3")) == [ranking]
    assert words(page.locator("#aspects summary")) == [first_row]
    assert words(page.locator("#groups .part > summary .name")) == ["North"]


def test_reviews_with_no_opinion_at_all(show):
    page = show([Review("We came.", [], fields={"shop": "North"})], by="shop")
    assert words(page.locator("#overview dd")) == ["0", "1", "0"]
    assert page.locator("section").count() == 1


@pytest.mark.parametrize("width", [360, 800, 1280])
def test_nothing_runs_off_the_side(show, sample, width):
    long = "o" * 300
    quads = [Quad(Span(long), long, Span(long), long)] * 9
    page = show([*sample, Review(long, quads, fields={"date": long})], by="date")
    page.set_viewport_size({"width": width, "height": 800})
    open_every_row(page)
    assert page.evaluate("document.documentElement.scrollWidth") == width
