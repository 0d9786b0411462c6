import tomllib
from datetime import datetime, timedelta
from importlib.resources import files
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.clock.zones import find_zone

PLACES = {
    "UTC": ["utc", "UTC"],
    "Europe/Berlin": [" europe/BERLIN ", "Germany", "münchen", "Munchen"],
    "Asia/Ho_Chi_Minh": ["hanoi", "Hà Nội", "Đà Nẵng", "Viet Nam"],
    "America/Sao_Paulo": ["São Paulo"],
    "America/Los_Angeles": ["san francisco", "PST", "Portland, Oregon"],
    "America/New_York": ["new york", "america/new york", "EST", "Washington, D.C."],
    "Asia/Kolkata": ["Mumbai", "india"],
    "Europe/Moscow": ["Москва", "St. Petersburg"],
    "Asia/Shanghai": ["北京"],
    "Europe/Paris": ["France", "Paris, France"],
    "America/Port_of_Spain": ["Trinidad & Tobago", "Trinidad and Tobago"],
}


@pytest.mark.parametrize("key", PLACES)
def test_places_are_found_as_people_write_them(key):
    assert {find_zone(name).key for name in [*PLACES[key], key]} == {key}


@pytest.mark.parametrize(
    ("name", "hours"), [("UTC+7", 7), ("GMT-5", -5), ("utc −03:00", -3), ("+0200", 2), ("UTC+0", 0), ("+14", 14)]
)
def test_an_offset_counts_hours_east_of_greenwich(name, hours):
    zone = ZoneInfo(find_zone(name).key)
    assert datetime(2027, 7, 1, tzinfo=zone).utcoffset() == timedelta(hours=hours)


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("IST", "Europe/Dublin, Asia/Jerusalem, Asia/Kolkata"),
        ("United States", "America/New_York, America/Chicago"),
        ("Russia", "Europe/Moscow.*and more"),
        ("Berln", "Did you mean Berlin"),
        ("Europe/Lisbom", "Did you mean Lisbon"),
        ("Paris, Texas", "don't know"),
        ("UTC+5:30", "whole hours"),
        ("UTC+15", "whole hours"),
        ("../UTC", "don't know"),
        ("zone.tab", "don't know"),
        ("", "large city"),
    ],
)
def test_a_doubtful_name_gets_advice_and_no_guess(name, said):
    with pytest.raises(ValueError, match=said):
        find_zone(name)


def test_every_listed_name_leads_to_its_zone():
    for key, names in tomllib.loads(files("bot.clock").joinpath("cities.toml").read_text("utf-8")).items():
        for name in names.split(","):
            try:
                assert find_zone(name).key == key
            except ValueError as choices:
                assert key in str(choices)
        assert find_zone(key).key == key


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.text() | st.text("UTC+-:0159/., "))
def test_any_text_gives_a_zone_or_one_short_line(name):
    try:
        zone = find_zone(name)
    except ValueError as error:
        assert len(str(error).splitlines()) == 1
        assert len(str(error)) < 400
    else:
        assert find_zone(zone.key) is zone
