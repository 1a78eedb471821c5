from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quadgen import QuadgenError
from quadgen.report.dates import Dates


def months(*values, order=None):
    return [f"{month:%Y-%m}" for month in Dates(values).days("The column", order).values()]


@pytest.mark.parametrize(
    "value",
    [
        *("2025-03-02", "2025/3/2", "2025.03.02", "20250302", "2025-03", "03/2025"),
        *("2025-03-02T23:30:00.000Z", "2025-03-02 09:15:00+01:00", "3/14/2025 9:15 PM", "14.03.2025, 09:15"),
        *(
            "2 March 2025",
            "2nd Mar, 2025",
            "02-Mar-25",
            "March 2, 2025",
            "Mar. 2nd 2025 at 9:15",
            "MARCH 2025",
        ),
        *("Sunday, March 2, 2025", "Sun, 02 Mar 2025 09:15:00 GMT", "03/03/2025", "3/14/25"),
    ],
)
def test_spellings_of_a_day_in_march(value):
    assert months(value) == ["2025-03"]


@pytest.mark.parametrize(
    "value",
    ["", "007", "4.5", "1.2.10", "2025", "Market 2025", "2025-13-01", "31/02/2025", "12345678", "Mar-25"],
)
def test_other_values_are_not_dates(value):
    assert months(value) == []


@pytest.mark.parametrize(
    "value",
    ["45718", "45718.75", "1740907800", "1740907800.5", "1740907800000", "1740907800000000000", "20250302"],
)
def test_unix_times_and_spreadsheet_serials_are_days(value):
    assert Dates([value], numbers=True).days("The column") == {value: date(2025, 3, 2)}


@pytest.mark.parametrize("value", ["0", "5", "2025", "10001", "99999", "12345678", "9" * 19])
def test_other_numbers_are_not(value):
    assert Dates([value], numbers=True).readings == {}


def test_one_date_settles_the_order_of_its_column():
    assert months("01/02/2025", "13/02/2025") == ["2025-02", "2025-02"]
    assert months("01/02/2025", "02/13/2025", "2025-06-01") == ["2025-01", "2025-02", "2025-06"]
    assert months("01/02/25", "13/02/25", "14/02/98") == ["2025-02", "2025-02", "1998-02"]


def test_an_ambiguous_column_is_not_guessed():
    with pytest.raises(QuadgenError, match=r"01/02/2025.*dmy \(February 2025\) or .*mdy \(January 2025\)"):
        months("01/02/2025", "2025-05-20")
    with pytest.raises(QuadgenError, match=r"ymd \(March 2024\)"):
        months("24-03-15")
    assert months("01/02/2025", order="dmy") == ["2025-02"]
    assert months("01/02/2025", order="mdy") == ["2025-01"]
    assert months("24-03-15", order="ymd") == ["2024-03"]


def test_dates_that_contradict_each_other_or_the_option_are_refused():
    with pytest.raises(QuadgenError, match="02/13/2025 is not dmy, 13/02/2025 is not mdy"):
        months("13/02/2025", "02/13/2025")
    with pytest.raises(QuadgenError, match="13/02/2025 is not mdy"):
        months("13/02/2025", order="mdy")


@given(
    st.lists(st.dates(date(1995, 1, 1), date(2025, 12, 31)), min_size=1, unique=True),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y", "%y-%m-%d", "%d %b %Y"]),
)
def test_a_column_is_read_rightly_or_called_ambiguous(days, spelling):
    try:
        assert list(Dates(f"{day:{spelling}}" for day in days).days("The column").values()) == days
    except QuadgenError as error:
        assert "ambiguous" in str(error)
