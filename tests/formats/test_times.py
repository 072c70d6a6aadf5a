from datetime import UTC, datetime, timedelta, timezone

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpick.core.errors import NextpickError
from nextpick.formats.clicks import read_clicks
from nextpick.formats.options import Columns, Reading

MOMENT = datetime(2024, 3, 14, 15, 9, 26)
MOMENTS = st.datetimes(datetime(1990, 1, 1), datetime(2060, 1, 1))


def times_of(values, **reading):
    table, _ = read_clicks(
        pd.DataFrame({"session": 1, "item": range(len(values)), "time": values}), reading=Reading(**reading)
    )
    assert table["time"].dtype == "datetime64[us]"
    return table["time"].tolist()


@pytest.mark.parametrize(
    "value",
    [
        "2024-03-14T15:09:26Z",
        "2024-03-14 17:09:26+02:00",
        "2024-03-14 09:39:26 -0530",
        "2024-03-14 15:09:26 UTC",
        "2024/3/14 15:09:26",
        "14.03.2024 15:09:26",
        "14-Mar-24 15:09:26",
        "3/14/2024 3:09:26\u202fPM",
        "March 14th, 2024 at 3:09:26 p.m.",
        "Thu, 14 Mar 2024 15:09:26 GMT",
        "14/Mar/2024:16:09:26 +0100",
        "20240314T150926Z",
        20240314150926,
        1710428966,
        "1710428966.0",
        1710428966000,
        1710428966000000,
        1710428966000000000,
        45365.6315509259,
        pd.Timestamp("2024-03-14 16:09:26", tz="Europe/Paris"),
        pd.Timestamp(MOMENT).as_unit("ns"),
    ],
)
def test_one_moment_in_every_spelling(value):
    assert times_of([value]) == [MOMENT]


@given(
    st.lists(MOMENTS, max_size=8),
    st.sampled_from(["%d/%m/%Y %H:%M:%S.%f", "%m-%d-%Y %I:%M:%S.%f %p", "%d %B %Y, %H:%M:%S,%f"]),
)
def test_written_dates_agree_with_strftime(moments, spelling):
    moments = [*moments, MOMENT]
    assert times_of([moment.strftime(spelling) for moment in moments]) == moments


@given(st.lists(st.tuples(MOMENTS, st.none() | st.integers(-720, 840)), min_size=1, max_size=8))
def test_mixed_offsets_become_utc(pairs):
    written = [
        moment
        if minutes is None
        else moment.replace(tzinfo=UTC).astimezone(timezone(timedelta(minutes=minutes)))
        for moment, minutes in pairs
    ]
    assert times_of([moment.isoformat() for moment in written]) == [moment for moment, _ in pairs]


def test_clicks_a_second_apart_keep_their_order():
    first, second = times_of([1710428967.0, 1710428966.0])
    assert first - second == timedelta(seconds=1)


def test_day_and_month_are_never_guessed():
    dates = ["01/01/2024", "01/02/2024"]
    with pytest.raises(NextpickError, match=r"'01/02/2024' in data row 2.*reading\.date_order=dmy"):
        times_of(dates)
    assert times_of(dates, date_order="dmy")[1] == datetime(2024, 2, 1)
    assert times_of(dates, date_order="mdy")[1] == datetime(2024, 1, 2)
    assert times_of([*dates * 3000, "02/13/2024"])[1] == datetime(2024, 1, 2)


def test_dates_in_json_are_not_guessed_either(write):
    with pytest.raises(NextpickError, match=r"reading\.date_order"):
        read_clicks(write('{"session": 1, "item": 1, "date": "01-02-2024"}', "log.jsonl"))


def test_two_digit_years_that_may_come_first():
    dates = ["24-03-14", "24-03-20"]
    with pytest.raises(NextpickError, match="date_order=ymd"):
        times_of(dates)
    assert times_of(dates, date_order="ymd") == [datetime(2024, 3, 14), datetime(2024, 3, 20)]
    assert times_of(["14-03-24", "20-03-24"]) == [datetime(2024, 3, 14), datetime(2024, 3, 20)]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (
            ["13/01/2024", "14/01/2024", "01/15/2024"],
            "'01/15/2024' in data row 3, but other dates have the day",
        ),
        ([None, "2024-02-28", None, "2024-02-30"], "'2024-02-30' in data row 4"),
        (["2024-02-28 25:00"], "not a date"),
        (["2024-02-28 10:00 EST"], "not a date"),
        (["yesterday"], r"columns\.time"),
        ([1710428966000, 1710428967000, 1710428966], r"'1710428966'.*reading\.time_unit"),
        ([1710428966, 1710428967, 1710428966000], "'1710428966000'"),
    ],
)
def test_unreadable_times_are_named(values, message):
    with pytest.raises(NextpickError, match=message):
        times_of(values)


def test_dates_and_times_mixed_in_one_column():
    assert times_of(pd.Series([MOMENT.date(), MOMENT], dtype=object)) == [datetime(2024, 3, 14), MOMENT]


def test_durations_keep_their_length():
    first, second = times_of(pd.to_timedelta([1, 3], unit="s").as_unit("ns"))
    assert second - first == timedelta(seconds=2)


def test_row_that_lacks_part_of_its_time_is_counted():
    frame = pd.DataFrame({"session": 1, "item": 1, "year": [2024, None], "month": 3, "day": 14})
    assert read_clicks(frame)[1].removed == {"rows with no time": 1}


def test_small_numbers_take_the_given_unit():
    first, second = times_of([0, 1500], time_unit="ms")
    assert second - first == timedelta(seconds=1.5)


@pytest.mark.parametrize(
    ("parts", "named"),
    [
        ({"Date": "14.03.2024", "Time": "15:09:26"}, None),
        ({"time": MOMENT.time(), "date": pd.Timestamp(MOMENT.date())}, None),
        ({"date": "2024-03-14", "time": 1710428966}, None),
        ({"day": 14, "month": 3, "year": 2024, "hour": 15, "minute": 9, "second": 26}, None),
        ({"Tag": "2024-03-14", "Uhr": "3:09:26 PM"}, "Tag+Uhr"),
        ({"j": 2024, "m": "March", "t": 14, "u": "15:09:26"}, ["j", "m", "t", "u"]),
    ],
)
def test_time_in_several_columns(parts, named):
    table, _ = read_clicks(pd.DataFrame({"session": [1], "item": 1, **parts}), Columns(time=named))
    assert table["time"].tolist() == [MOMENT]


def test_dots_mean_that_the_day_is_first():
    assert times_of(["01.04.2014", "02.04.2014"]) == [datetime(2014, 4, 1), datetime(2014, 4, 2)]
    assert times_of(["01.04.14 10:00"]) == [datetime(2014, 4, 1, 10)]
    assert times_of(["04.13.2014", "04.01.2014"])[1] == datetime(2014, 4, 1)


@pytest.mark.parametrize("bad", ["0001-01-01", "1970-01-01", "9999-12-31", "0000-00-00 00:00:00", "#VALUE!"])
@pytest.mark.parametrize("good", ["2024-03-14 15:09:26", "14/03/2024 15:09:26", "1710428966"])
def test_one_placeholder_among_real_times_is_left_out(good, bad):
    assert times_of([bad] + [good] * 200) == [MOMENT] * 200
