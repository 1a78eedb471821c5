import logging

import pytest

from quadgen import Review
from quadgen.batch import progress


@pytest.mark.parametrize(("total", "minutes"), [(20_000, ["133"]), (1000, [])])
def test_a_long_run_names_the_fast_model_once(monkeypatch, caplog, total, minutes):
    clock = iter([0, *(40 * (1 + number // 100) for number in range(500))])  # bursts of 100 in 40 seconds
    monkeypatch.setattr(progress, "monotonic", lambda: next(clock))
    with caplog.at_level(logging.INFO, "quadgen"):
        assert len(list(progress.suggesting_fast([Review("")] * 500, total))) == 500
    assert [message.split()[4] for message in caplog.messages if "quadgen:fast" in message] == minutes


def test_empty_reviews_are_counted_apart():
    summary = progress.Summary()
    list(summary.counting([Review(" ", []), Review("We went.", []), Review("", skipped="bad row")]))
    assert "1 with no quad, 1 empty, 1 skipped" in str(summary)
