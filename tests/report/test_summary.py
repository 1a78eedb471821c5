from dataclasses import replace
from datetime import datetime

import pytest

from quadgen import QuadgenError, Review
from quadgen.report import render_report
from quadgen.report.groups import MAX_GROUPS, MAX_MONTHS
from quadgen.report.rankings import MAX_THEMES
from quadgen.report.sentiments import MAX_SENTIMENTS
from quadgen.report.summary import MAX_CATEGORIES, Options, Summary
from tests.report.reviews import review, summarise


def rankings(part):
    return {each.title: [(row.theme.name, row.reviews) for row in each.rows] for each in part.rankings}


def groups(values, **options):
    summary = summarise((review(shop=value) for value in values), by="shop", **options)
    return [(part.group.name, part.reviews) for part in summary.comparisons[0].parts]


def test_every_review_and_opinion_is_counted():
    two = Review(
        "Nice tea, rude staff", review("tea", "Nice", "positive").quads + review(category="service").quads
    )
    summary = summarise(
        [review(), two, Review("We came.", []), Review("好", skipped="another script"), Review("?")]
    )
    census = summary.census
    assert (census.reviews, census.with_opinion, census.no_opinion) == (5, 2, 1)
    assert census.skipped == {"another script": 1, "": 1}
    assert [sentiment.name for sentiment in summary.sentiments] == ["positive", "negative"]
    assert summary.counts == [1, 2]
    assert {part.group.name: part.counts for part in summary.categories} == {
        "food": [1, 1],
        "service": [0, 1],
    }


def test_spellings_of_a_term_or_a_label_are_counted_together():
    summary = summarise(
        [
            review("Soup", "wasn’t hot", "Negative", "FOOD#QUALITY"),
            review("soup", "Wasn't  hot", "negative", "food quality"),
            review("iPad", "slow", "negative", "food quality"),
        ]
    )
    assert rankings(summary) == {"Complaints": [("soup", 2), ("iPad", 1)]}
    assert [(each.text, each.reviews) for each in summary.rankings[0].rows[0].wordings] == [("wasn't hot", 2)]
    assert [(part.group.name, part.counts) for part in summary.categories] == [("food quality", [3])]


def test_an_accent_may_be_one_character_or_two():
    spellings = ["caf\u00e9", "cafe\u0301"]
    summary = summarise((review(word, category=word, shop=word) for word in spellings), by="shop")
    assert rankings(summary) == {"Complaints": [("café", 2)]}
    assert len(summary.categories) == len(summary.comparisons[0].parts) == 1


def test_a_theme_counts_reviews_and_says_how_many_repeat_a_text():
    twice = Review("Cold, thin soups", review("soups").quads + review("soups", "thin").quads)
    summary = summarise(
        [twice, review(), review(), replace(review(), text="the  soup was COLD."), review("tea")]
    )
    soup = summary.rankings[0].rows[0]
    assert (soup.theme.name, soup.reviews, soup.opinions, soup.repeats) == ("soup", 4, 5, 2)
    assert [(wording.text, wording.reviews) for wording in soup.wordings] == [("cold", 4), ("thin", 1)]
    assert sorted(quote.copies for quote in soup.wordings[0].quotes) == [1, 3]
    assert summary.census.repeats == 2


def test_pronouns_and_the_product_never_head_a_list():
    general = [
        review("it", "awful"),
        review(None, "bad"),
        replace(review("kettle", "bad"), text="this kettle"),
    ]
    summary = summarise(
        [*general * 3, review("kettle", "leaks"), review(None, "leaks"), review("lid", "bad")]
    )
    assert rankings(summary) == {"Complaints": [("leaks", 2), ("lid", 1)]}
    assert [(row.theme.name, row.reviews) for row in summary.rankings[0].rest] == [("general blame", 9)]
    assert summary.themed.product_names == ["kettle"]


def test_themes_past_the_limit_share_a_row_and_no_opinion_is_lost():
    [ranking] = summarise([review(f"dish{n}") for n in range(MAX_THEMES + 4)] * 2).rankings
    assert len(ranking.rows) == MAX_THEMES
    assert [(row.theme.name, row.opinions) for row in ranking.rest] == [("everything else", 8)]


def quoted_rows(reviews):
    return [quote.row for quote in summarise(reviews).rankings[0].rows[0].wordings[0].quotes]


def test_quotes_are_the_surest_and_differ():
    texts = {0.2: "a", 0.9: "b", 0.8: "b", 0.5: "c", 0.6: "d"}
    assert quoted_rows(replace(review(confidence=sure), text=text) for sure, text in texts.items()) == [1, 4]


def test_a_complaint_that_cannot_be_traced_is_counted_and_not_quoted():
    [ranking] = summarise([replace(review(None, None), text="Lovely place. There was a fly.")]).rankings
    [row] = ranking.rest
    assert (row.theme.name, row.reviews, row.wordings[0].quotes) == ("everything else", 1, [])


def test_graded_sentiments_keep_their_order_and_share_a_ranking():
    labels = ["NEG", "conflict", "very negative", "Neutral", "POS", "very_positive"]
    summary = summarise(review(sentiment=label) for label in labels)
    names = [sentiment.name for sentiment in summary.sentiments]
    assert names == ["very_positive", "POS", "Neutral", "NEG", "very negative", "conflict"]
    assert list(rankings(summary).items()) == [
        ("Complaints", [("soup", 2)]),
        ("Praise", [("soup", 2)]),
        ("Most often “Neutral”", [("soup", 1)]),
        ("Most often “conflict”", [("soup", 1)]),
    ]


def test_labels_of_unknown_meaning_are_neither_praise_nor_criticism():
    summary = summarise(review(sentiment=label) for label in ["2", "0", "possible", "not positive"])
    assert not any(ranking.takes_sides for ranking in summary.rankings)
    assert len({sentiment.colour for sentiment in summary.sentiments}) == 4


def test_groups_have_their_own_counts_and_rankings():
    summary = summarise(
        [
            review("tea", "nice", "positive", "drinks", Shop="North "),
            review(Shop="North"),
            Review("We came.", [], fields={"Shop": "North"}),
            review("bread", Shop="South"),
            Review("We left.", [], fields={"Shop": None}),
        ],
        by="shop",
    )
    north, south, blank = summary.comparisons[0].parts
    assert (north.group.name, north.reviews, north.counts) == ("North", 3, [1, 1])
    assert north.counts_by_category == [[0, 1], [1, 0]]
    assert rankings(south) == {"Complaints": [("bread", 1)]}
    assert (blank.group.name, blank.reviews, blank.counts) == ("not given", 1, [0, 0])


def test_each_column_has_the_themes_that_set_its_values_apart():
    reviews = [review("lid" if n < 20 else "cord", model="Mini", batch=n % 2) for n in range(40)]
    reviews += [review("lid" if n < 2 else "cord", model="Max", batch=n % 2) for n in range(60)]
    model, batch = summarise(
        [*reviews, review("plug", model="Go", batch=0)], by=["model", "batch"]
    ).comparisons
    assert {
        part.group.name: [(theme.name, *counts) for theme, counts in part.distinctions]
        for part in model.parts
    } == {
        "Max": [("cord", 58, 60, 20, 41)],
        "Mini": [("lid", 20, 40, 2, 61)],
        "Go": [],
    }
    assert [part.distinctions for part in batch.parts] == [[], []]


def test_numbers_are_dates_only_in_a_column_that_is_named_so():
    reviews = [review(zip="45718", unixReviewTime=1740907800)]
    comparisons = summarise(reviews, by=["zip", "unixReviewTime"]).comparisons
    assert [each.parts[0].group.name for each in comparisons] == ["45718", "March 2025"]


def test_months_and_numbers_come_in_their_own_order():
    values = ["2025-02-01", datetime(2024, 12, 31, 23), "", "soon", "2025-02-28"]
    assert groups(values) == [("December 2024", 1), ("February 2025", 2), ("not a date", 1), ("not given", 1)]
    assert groups([10, "9", 10, "007", 0]) == [("0", 1), ("007", 1), ("9", 1), ("10", 2)]
    assert groups(["Kettle", "Kettle", "01/02/2025"]) == [("Kettle", 2), ("01/02/2025", 1)]


def test_long_values_that_differ_only_at_the_end_stay_apart():
    assert [count for _, count in groups(["x" * 500 + "a", "x" * 500 + "b"])] == [1, 1]


def test_many_values_are_bounded_and_none_is_lost():
    shops = groups([f"shop {number}" for number in range(100)] + ["shop 99"])
    assert (len(shops), shops[0], shops[-1]) == (MAX_GROUPS, ("shop 99", 2), ("77 others", 77))
    months = groups(f"{year}-{month:02}" for year in range(2020, 2025) for month in range(1, 13))
    assert (len(months), months[0], months[-1]) == (MAX_MONTHS + 1, ("earlier", 24), ("December 2024", 1))
    summary = summarise(review(sentiment=f"mood {n}", category=f"kind {n}") for n in range(100))
    assert (len(summary.sentiments), len(summary.categories)) == (MAX_SENTIMENTS, MAX_CATEGORIES)
    assert sum(summary.counts) == sum(sum(part.counts) for part in summary.categories) == 100


def test_the_page_stops_growing_with_the_input():
    def size(count):
        return len(
            render_report((review(f"dish {n // 2}", shop=n) for n in range(count)), by="shop", themes=False)
        )

    assert size(1500) < 1.2 * size(150)


def test_by_default_themes_go_by_meaning_and_the_page_is_the_same_each_time(phrase_encoder):
    reviews = [review("waiter", "rude"), review("waitress", "impolite"), review("soup", "cold", shop="North")]
    assert [row.reviews for row in Summary(reviews, Options()).rankings[0].rows] == [2, 1]
    assert render_report(reviews, by="shop") == render_report(reviews, by="shop")


def test_without_the_model_the_error_names_the_way_round(monkeypatch):
    def unreachable():
        raise QuadgenError("The Hub did not answer.")

    monkeypatch.setattr("quadgen.report.summary.load_encoder", unreachable)
    with pytest.raises(QuadgenError, match=r"The Hub did not answer\. Or add --no-themes"):
        render_report([review()])


def test_half_an_emoji_is_replaced_wherever_it_stands():
    half = "a\ud83d"
    reviews = [review(half, half, half, half, shop=half), Review("", skipped=half)]
    assert (
        "<bdi>a\ufffd</bdi>"
        in render_report(reviews, source=half, title=half, by="shop", themes=False).encode().decode()
    )


@pytest.mark.parametrize(
    ("reviews", "by", "message"),
    [
        ([], None, "out.jsonl has no reviews"),
        ([Review("Nice tea")], None, "Run `quadgen predict` on it first"),
        ([review(shop="North", stars=3)], "date", "no column 'date'. Give --by one of: shop, stars"),
        ([review(date="01/02/2025")], "date", "out.jsonl: the column 'date' has ambiguous dates"),
    ],
)
def test_input_that_cannot_be_summed_up_is_refused(reviews, by, message):
    with pytest.raises(QuadgenError, match=message):
        summarise(reviews, source="out.jsonl", by=by)
