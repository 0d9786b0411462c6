from datetime import UTC
from zoneinfo import ZoneInfo

import pytest

from memory.search.query import parse
from tests.search.conftest import NOW, when


@pytest.mark.parametrize(
    ("queries", "start", "end"),
    [
        ("yesterday|gestern|ayer|вчера|昨天|어제|أمس|hôm qua|on Tuesday", "2026-06-16", "2026-06-17"),
        ("the day before yesterday|two days ago|last Monday|позавчера", "2026-06-15", "2026-06-16"),
        ("last week|a week ago|letzte Woche|на прошлой неделе|先週", "2026-06-08", "2026-06-15"),
        ("the past 3 days", "2026-06-14", "2026-06-18"),
        ("last month|last may|May 2026|2026-05|2026年5月", "2026-05-01", "2026-06-01"),
        ("last March|3 months ago", "2026-03-01", "2026-04-01"),
        ("last June", "2025-06-01", "2025-07-01"),
        ("last December", "2025-12-01", "2026-01-01"),
        ("last year|in 2025|去年", "2025-01-01", "2026-01-01"),
        (
            "2023-05-28|28 may, 2023|May 28th, 2023|28.05.2023|5/28/2023|28/5/2023|28. Mai 2023|"
            "28 de mayo de 2023|28 мая 2023|2023年5月28日",
            "2023-05-28",
            "2023-05-29",
        ),
    ],
)
def test_reads_the_period_that_a_query_names(queries, start, end):
    for query in queries.split("|"):
        assert parse(query, NOW, UTC).spans == [(when(start), when(end))], query


@pytest.mark.parametrize("query", ["May I ask", "call June", "2023-13-45", "room 2019", "version 1.2.3"])
def test_sees_no_date_where_there_is_none(query):
    assert parse(query, NOW, UTC).spans == []


@pytest.mark.parametrize(
    "query",
    [
        "what did we talk about yesterday?",
        "о чём мы говорили вчера?",
        "我们昨天聊了什么？",
        "What did I eat yesterday?",
    ],
)
def test_a_date_alone_recalls_that_day(archive, query):
    archive.say("Repotted the fern", "2026-06-15 23:00")
    archive.say("Pizza again", "2026-06-16 19:00")
    archive.say("Off to the pool", "2026-06-17 08:00")
    assert archive.recall(query) == "[2026-06-16] An: Pizza again"


def test_a_passing_mention_of_today_recalls_nothing(archive):
    archive.say("Off to the pool", "2026-06-17 08:00")
    assert archive.recall("I am tired today") == archive.recall("What's the weather today?") == ""


def test_days_are_those_of_the_chats_zone(archive):
    archive.say("Repotted the fern", "2026-06-15 23:00")
    assert archive.recall("yesterday", zone=ZoneInfo("Asia/Bangkok")) == "[2026-06-16] An: Repotted the fern"


def test_a_named_month_outranks_later_matches(archive):
    for month in range(1, 7):
        archive.say(f"The rent was {month}00", f"2026-0{month}-10")
    assert archive.recall("rent last March", budget=40) == "[2026-03-10] An: The rent was 300"


def test_a_date_is_also_found_where_it_was_written(archive):
    archive.say("The exam is on 5 March")
    assert "exam" in archive.recall("what is on 5 March?")


def test_between_excludes_every_other_time(archive):
    for day in (1, 2, 3):
        archive.say(f"Swam {day} km", f"2026-02-0{day}")
    between = when("2026-02-02"), when("2026-02-03")
    for query in ("swim", ""):
        assert archive.recall(query, between=between) == "[2026-02-02] An: Swam 2 km"


def test_a_busy_period_gives_its_summary_and_a_spread_of_messages(archive):
    for number in range(7 * 40):
        archive.say(f"Note number {number}", f"2026-06-{8 + number // 40:02} 10:00")
    archive.entry("Planned the move to Graz.", "2026-06-09")
    found = archive.recall("last week", budget=600)
    assert "Summary: Planned the move" in found
    assert len({line[:12] for line in found.splitlines()}) == 7
