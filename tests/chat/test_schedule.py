import random
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from dateutil.rrule import rrulestr

from bot.clock.schedule import Schedule

BERLIN = ZoneInfo("Europe/Berlin")
NOW = datetime(2027, 1, 2, 12, tzinfo=BERLIN).timestamp()
MONDAY = "2027-01-04T09:00"


def times(when, repeat=None, limit=4, now=NOW):
    schedule, found = Schedule.parse(when, repeat, BERLIN, now), []
    while len(found) < limit and (now := schedule.next_after(now)):
        found.append(f"{datetime.fromtimestamp(now, BERLIN):%m-%d %H:%M%z}"[:-2])
    return found


@pytest.mark.parametrize("when", [MONDAY, "2027-01-04 09:00:00", "2027-01-04t08:00z", "2027-01-04T15:00+07:00"])
def test_a_single_reminder_is_due_once(when):
    assert times(when) == times(when, "") == ["01-04 09:00+01"]
    assert Schedule.parse(when, None, BERLIN, NOW).describe() == ""


def test_a_repeat_may_start_in_the_past():
    assert times("2027-01-01T08:00", "rrule:freq=weekly;byday=mo,fr;", 2) == ["01-04 08:00+01", "01-08 08:00+01"]


def test_a_skipped_time_is_due_as_the_gap_ends():
    assert times("2027-03-27T02:30", "FREQ=DAILY", 3) == ["03-27 02:30+01", "03-28 03:00+02", "03-29 02:30+02"]
    assert times("2027-03-28T01:00", "FREQ=HOURLY", 3) == ["03-28 01:00+01", "03-28 03:00+02", "03-28 04:00+02"]


def test_a_repeated_time_is_due_once():
    assert times("2027-10-30T02:30", "FREQ=DAILY", 3) == ["10-30 02:30+02", "10-31 02:30+02", "11-01 02:30+01"]


def test_an_offset_can_name_the_second_of_two_equal_times():
    assert times("2027-10-31T02:30+01:00") == ["10-31 02:30+01"]


@pytest.mark.parametrize(
    "end", ["COUNT=2", "UNTIL=20270105", "UNTIL=2027-01-05", "UNTIL=20270105T080000Z", "UNTIL=20270106T085959"]
)
def test_a_repeat_ends_where_it_says(end):
    assert times(MONDAY, f"FREQ=DAILY;{end}") == ["01-04 09:00+01", "01-05 09:00+01"]


DESCRIPTIONS = {
    "HOURLY;INTERVAL=3": "every 3 hours",
    "HOURLY;BYDAY=SA,SU": "every hour on Saturdays and Sundays",
    "HOURLY;BYHOUR=9,10": "every day at 09:00 and 10:00",
    "HOURLY;INTERVAL=2;BYHOUR=9,10,11": "every 2 hours, only at 09:00, 10:00 and 11:00",
    "DAILY;BYHOUR=20,08;BYMINUTE=30;BYSECOND=0": "every day at 08:30 and 20:30",
    "DAILY;INTERVAL=3;BYDAY=MO,TU": "every 3 days, only on Mondays and Tuesdays",
    "DAILY;BYMONTH=7,8;UNTIL=20280831": "every day in July and August, until 31 August 2028",
    "WEEKLY": "every Monday",
    "WEEKLY;BYDAY=MO,TU,WE,TH,FR": "every weekday",
    "WEEKLY;INTERVAL=2;COUNT=5": "every 2 weeks on Monday, 5 times",
    "WEEKLY;INTERVAL=2;BYDAY=MO,TU,WE,TH,FR": "every 2 weeks on every weekday",
    "MONTHLY": "every month on the 4th",
    "MONTHLY;BYMONTHDAY=-1,1": "every month on the 1st and last day",
    "MONTHLY;BYMONTHDAY=31": "every month on the 31st (when there is one)",
    "MONTHLY;BYDAY=+2TU,-1FR": "every month on the 2nd Tuesday and last Friday",
    "MONTHLY;INTERVAL=2;BYDAY=FR": "every 2 months on every Friday",
    "MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1": "every month on the last weekday",
    "YEARLY": "every year on the 4th in January",
    "YEARLY;BYMONTH=2;BYMONTHDAY=29": "every year on the 29th in February (when there is one)",
    "YEARLY;BYMONTH=11;BYDAY=4TH": "every year on the 4th Thursday in November",
}


@pytest.mark.parametrize("rule", DESCRIPTIONS)
def test_rules_are_said_in_plain_english(rule):
    assert Schedule.parse(MONDAY, f"FREQ={rule}", BERLIN, NOW).describe() == DESCRIPTIONS[rule]


@pytest.mark.parametrize(
    ("when", "repeat", "said"),
    [
        ("2027-01-02T11:00", None, "in the past. It is now 2027-01-02T12:00"),
        ("Friday at 9", None, "such as 2027"),
        ("2027-01-08", None, "time of day"),
        ("9999-12-31T23:00-12:00", None, "within 100 years"),
        ("2027-01-02T08:00", "FREQ=DAILY;COUNT=5", "COUNT starts there"),
        (MONDAY, "daily", "one RRULE"),
        (MONDAY, "FREQ=DAILY;FREQ=WEEKLY", "one RRULE"),
        (MONDAY, "FREQ=MINUTELY", "more often than hourly"),
        (MONDAY, "FREQ=HOURLY;BYMINUTE=0,30", "more often than hourly"),
        (MONDAY, "FREQ=DAILY;INTERVAL=0", "INTERVAL must be"),
        (MONDAY, "FREQ=YEARLY;BYWEEKNO=3", "unsupported part, BYWEEKNO"),
        (MONDAY, "FREQ=WEEKLY;BYDAY=2MO", "unsupported combination"),
        (MONDAY, "FREQ=DAILY;COUNT=2;UNTIL=20280101", "COUNT with UNTIL"),
        (MONDAY, "FREQ=DAILY;UNTIL=20270230", "date that exists"),
        (MONDAY, "FREQ=DAILY;UNTIL=20270101", "no future occurrence"),
        (MONDAY, "FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30", "no date matches"),
        (MONDAY, "FREQ=HOURLY;INTERVAL=2;BYHOUR=10", "no date matches"),
    ],
)
def test_refusals_tell_the_model_what_to_change(when, repeat, said):
    with pytest.raises(ValueError, match=said):
        Schedule.parse(when, repeat, BERLIN, NOW)


def test_skipping_ahead_agrees_with_walking_from_the_start():
    pick, zone = random.Random(1), ZoneInfo("Asia/Tokyo")
    for _ in range(60):
        rule = f"FREQ={pick.choice(['HOURLY', 'DAILY', 'WEEKLY'])};INTERVAL={pick.choice([1, 5, 11])}"
        rule += pick.choice(["", ";BYDAY=SU,WE", ";BYHOUR=3,22", ";BYMINUTE=5;BYDAY=SA,MO;WKST=SU"])
        schedule = Schedule.parse(f"2027-01-{pick.randint(10, 16)}T09:40", rule, zone, NOW)
        at = NOW + pick.uniform(0, 90 * 86400)
        walked = rrulestr(rule, dtstart=schedule.start.replace(tzinfo=zone))
        assert schedule.next_after(at) == walked.after(datetime.fromtimestamp(at, zone)).timestamp()
