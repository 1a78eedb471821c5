"""The page as a reader meets it, in headless Chromium."""

import shutil
from dataclasses import replace

import pytest

from quadgen import Quad, Review, Span
from quadgen.formats import read_labelled
from quadgen.report import render_report
from quadgen.resources import DATA
from tests.report.reviews import complaining, review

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
        path.write_text(render_report(reviews, themes=False, **options), encoding="utf-8")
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
    criticised = show(sample).locator("#themes .ranking", has_text="Complaints")
    service = criticised.locator(".theme", has_text="slow · terrible")
    quote = service.locator("blockquote").first
    assert not quote.is_visible()
    service.locator("summary").click()
    assert words(service.locator("h4")) == ["slow 2 reviews", "other wordings"]
    assert quote.inner_text() == "The burger was fine, but the service was slow."
    assert (words(quote.locator(".aspect")), words(quote.locator(".opinion"))) == (["service"], ["slow"])


def test_a_month_opens_from_the_keyboard(show, sample):
    page = show(sample, by="date")
    months = page.locator(".groups .part")
    assert words(months.locator("> summary .name")) == ["January 2025", "February 2025", "March 2025"]
    months.first.locator("> summary").press("Enter")
    assert [title.split()[0] for title in words(page.locator(".groups h3:visible"))[:2]] == [
        "Complaints",
        "Praise",
    ]


def test_markup_in_any_input_stays_text(show):
    markup = """</blockquote><video title='a'>"b" & {{ 7 * 7 }}<!--"""
    span = Span(markup, 0, len(markup))
    reviews = [
        Review(f"{markup} <br> end", [Quad(span, markup, span, markup)], fields={markup: markup}),
        Review("", fields={markup: markup}, skipped=markup),
    ]
    page = show(reviews, source=markup, title=markup, by=markup)
    open_every_row(page)
    assert page.locator("video, br, script").count() == 0
    assert words(page.locator("blockquote")) == [markup] * 3
    assert page.title() == page.locator("h1").inner_text() == markup
    assert set(words(page.locator("bdi"))) == {markup}
    assert page.locator("#overview .bar").get_attribute("aria-label") == f"1 {markup}"


@pytest.mark.parametrize(
    ("elements", "has_categories", "ranking", "first_row"),
    [
        (("aspect", "opinion", "sentiment"), False, "Praise", "tea 1 nice"),
        (("aspect", "category", "sentiment"), True, "Praise", "tea 1 nice tea"),
        (("category", "sentiment"), True, "Praise", "nice tea 1"),
        (("aspect", "opinion"), False, "Most mentioned", "tea 1 nice"),
        (("opinion", "sentiment"), False, "Praise", "general praise 1 nice"),
    ],
)
def test_a_task_with_fewer_elements(show, elements, has_categories, ranking, first_row):
    values = {"aspect": Span("tea"), "category": "drinks", "opinion": Span("nice"), "sentiment": "positive"}
    quad = Quad(**{element: values[element] for element in elements}, elements=elements)
    page = show([Review("nice tea", [quad], fields={"shop": "North"})], by="shop")
    assert page.locator("#categories").count() == has_categories
    assert words(page.locator("#themes h3")) == [f"{ranking} in 1 review"]
    assert words(page.locator("#themes summary")) == [first_row]
    assert words(page.locator(".groups .part > summary .name")) == ["North"]


def test_one_review_is_not_a_full_bar_or_a_percentage(show):
    page = show([review(shop="North", day="2025-03-02", stars=1)], by="shop", date="day", rating="stars")
    open_every_row(page)
    assert "%" not in page.locator("main").inner_text()
    for bar in page.locator(".bar:visible").all():
        assert bar.bounding_box()["width"] < 0.1 * bar.locator("..").bounding_box()["width"]
    assert page.locator("#themes .label").get_attribute("style") == "--share:5.0%"
    assert page.locator("#themes .chart span").first.get_attribute("style") == "height:25%"


@pytest.mark.parametrize(("width", "height"), [(390, 660), (1280, 660)])
def test_the_first_screen_has_five_complaints_with_their_cost_and_trend(show, width, height):
    parts = ["lid", "cord", "plug", "spout", "handle", "base"]
    reviews = [complaining(parts[n % 7 :][:1], day=f"2025-{n % 12 + 1:02}-15", stars=4) for n in range(168)]
    reviews += [complaining(["wifi"], day="2025-12-15", stars=1)] * 42
    page = show(reviews, date="day", rating="stars", title="The kettle")
    page.set_viewport_size({"width": width, "height": height})
    rows = page.locator("#themes .theme > summary")
    assert words(rows)[0] == "wifi rising 42 20% −3.0 ±0.0"
    fifth = rows.nth(4).bounding_box()
    assert fifth["y"] + fifth["height"] < height
    rows.first.click()
    rating, trend, _, repeats = words(page.locator("#themes .facts p:visible"))
    assert rating.startswith("Rated 1.0 on average, against 3.4 for all reviews: 100% low and 0% high.")
    assert rating.endswith("or −0.60 in the average of all reviews.")
    assert trend == "Rising: in 60% of reviews since the start of Nov 2025, and in 0% before."
    assert repeats == "41 of these 42 reviews repeat the text of another."


def test_reviews_with_no_opinion_at_all(show):
    reviews = [Review("We came.", [], fields={"shop": "North", "day": "2025-03-02", "stars": 3})]
    page = show(reviews, by="shop", date="day", rating="stars")
    assert words(page.locator("#overview dd")) == ["0", "1", "0"]
    assert page.locator("section").count() == 1


@pytest.mark.parametrize("width", [360, 800, 1280])
def test_nothing_runs_off_the_side(show, sample, width):
    long = "o" * 300
    quads = [Quad(Span(long), long, Span(long), long)] * 9
    page = show(
        [*sample, Review(long, quads, fields={"date": long, "stars": 1})],
        by="date",
        date="date",
        rating="stars",
    )
    page.set_viewport_size({"width": width, "height": 800})
    open_every_row(page)
    assert page.evaluate("document.documentElement.scrollWidth") == width
