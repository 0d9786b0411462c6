"""The periods that a query names, such as "yesterday", "last March" or "8 May 2023"."""

from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from functools import cache

import regex

from memory.search.words import any_of, entries, lists

Span = tuple[float, float]
"""Unix times: the start, and the first moment after the end."""
Days = tuple[date, date]
Reader = Callable[[regex.Match[str], date], list[Days]]

MOST_DATES = 4
YEARS_BACK = 10


def _period(unit: str, day: date, ago: int = 0) -> Days:
    """The calendar day, week, month or year that lies `ago` of them before the one that holds `day`."""
    if unit in ("day", "week"):
        length, into = (1, 0) if unit == "day" else (7, day.weekday())
        start = day - timedelta(into + ago * length)
        return start, start + timedelta(length)
    length, into = (1, day.month - 1) if unit == "month" else (12, 0)
    first = day.year * 12 + into - ago * length
    return date(first // 12, first % 12 + 1, 1), date((first + length) // 12, (first + length) % 12 + 1, 1)


@cache
def _numbers(name: str) -> dict[str, int]:
    return {word: n for n, listed in enumerate(lists()["calendar"][name], 1) for word in entries(listed)}


@cache
def _periods() -> dict[str, tuple[str, int]]:
    units = lists()["periods"]
    return {name: (unit, int(ago)) for unit in units for ago in units[unit] for name in entries(units[unit][ago])}


def _named(match: regex.Match[str], today: date) -> list[Days]:
    unit, ago = _periods()[match[0]]
    return [_period(unit, today, ago)]


def _counted(match: regex.Match[str], today: date) -> list[Days]:
    start, end = _period(match["unit"], today, _numbers("counts").get(match["n"]) or int(match["n"]))
    return [(start, end if match[0].endswith("ago") else today + timedelta(1))]


def _weekday(match: regex.Match[str], today: date) -> list[Days]:
    return [_period("day", today, (today.isoweekday() - _numbers("weekdays")[match["name"]]) % 7 or 7)]


def _calendar(match: regex.Match[str], today: date) -> list[Days]:
    """A date without a year stands for that date in any recent year, unless it is called the last."""
    parts = match.groupdict()
    year, month, day = parts.get("y"), parts.get("m"), parts.get("d")
    number = (_numbers("months").get(month) or int(month)) if month else 1
    readings = [(number, int(day or 1))]
    if day and "/" in match[0][:3]:
        readings.append((int(day), number))
    found = []
    for each in [int(year)] if year else range(today.year, today.year - YEARS_BACK, -1):
        for reading in readings:
            with suppress(ValueError):
                found.append(_period("day" if day else "month" if month else "year", date(each, *reading)))
    return [days for days in found if days[1] <= today][:1] if parts.get("last") else found


@cache
def _readers() -> list[tuple[regex.Pattern[str], Reader]]:
    year, day = r"(?P<y>(?:19|20)\d\d)(?!\d)", r"(?<!\d)(?P<d>\d\d?)(?:st|nd|rd|th|er)?\b"
    month = rf"\b(?P<m>{'|'.join(_numbers('months'))})\b"
    count = rf"(?P<n>\d{{1,3}}|{'|'.join(_numbers('counts'))}) (?P<unit>day|week|month|year)s?"
    last = "(?P<last>last|letzten|прошлом)"
    readers: list[tuple[str, Reader]] = [
        (rf"(?<!\d){year}[-/](?P<m>\d\d?)(?:[-/](?P<d>\d\d?))?(?!\d)", _calendar),
        (rf"(?<!\d)(?P<d>\d\d?)[./](?P<m>\d\d?)[./]{year}", _calendar),
        (rf"(?:{year}[年년] ?)?(?P<m>\d\d?)[月월](?: ?(?P<d>\d\d?)[日号일])?", _calendar),
        (rf"{day}\.? (?:of |de )?{month}(?:,? (?:de )?{year})?", _calendar),
        (rf"{month}(?:\.? {day})?,? (?:of |de )?{year}", _calendar),
        (rf"{month}\.? {day}", _calendar),
        # A month alone needs a word before it, since May, June and August are also people.
        (rf"\b(?:{last}|in|during|of|this|early|late|im|en|em|w|в) {month}", _calendar),
        (rf"\b(?:in|during|of|summer|winter|spring|fall|autumn|en|em|nel|w|в) {year}|{year}[年년]", _calendar),
        (rf"\b{count} ago|\b(?:last|past) {count}\b", _counted),
        (any_of(_periods()), _named),
        (rf"\b(?:last|on) (?P<name>{'|'.join(_numbers('weekdays'))})\b", _weekday),
    ]
    return [(regex.compile(pattern), reader) for pattern, reader in readers]


def find_dates(query: str, now: float, zone: tzinfo) -> tuple[list[Span], str, str]:
    """The periods named in a lowered query, the rest of the query, and the calendar dates as written."""
    today = datetime.fromtimestamp(now, zone).date()
    found: list[Days] = []
    written = ""
    for pattern, reader in _readers():
        for match in list(pattern.finditer(query))[:MOST_DATES]:
            if days := reader(match, today):
                found += days
                written += f" {match[0]}" if reader in (_calendar, _weekday) else ""
                query = query.replace(match[0], " ", 1)
    midnights = ([datetime.combine(day, time(), zone).timestamp() for day in days] for days in found)
    return [(start, end) for start, end in midnights], query, written
