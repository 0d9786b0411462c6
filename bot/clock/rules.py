"""The recurrence rules that a reminder may have: those that can be said truthfully in plain English."""

import re
from calendar import month_name, monthrange
from collections.abc import Iterable
from datetime import datetime, tzinfo

UNITS = {"HOURLY": "hour", "DAILY": "day", "WEEKLY": "week", "MONTHLY": "month", "YEARLY": "year"}
DAYS = {day[:2].upper(): f"{day}day" for day in ("Mon", "Tues", "Wednes", "Thurs", "Fri", "Satur", "Sun")}
COMMON_YEAR = 2001
DAY = "|".join(DAYS)
WEEKDAYS = ["MO", "TU", "WE", "TH", "FR"]
# For each part: the pattern of one value, whether it may be a list, and what to say of a wrong one.
PARTS = {
    "FREQ": ("|".join(UNITS), False, f"one of {', '.join(UNITS)}: never more often than hourly"),
    "INTERVAL": ("[1-9][0-9]{0,2}|1000", False, "a number from 1 to 1000"),
    "COUNT": ("[1-9][0-9]{0,2}|1000", False, "a number from 1 to 1000"),
    "UNTIL": ("[12][0-9]{7}(T[0-9]{6}Z?)?", False, "a date such as 20270305"),
    "WKST": (DAY, False, "a day such as MO"),
    "BYMONTH": ("[1-9]|1[0-2]", True, "months from 1 to 12"),
    "BYMONTHDAY": ("-?([1-9]|[12][0-9]|3[01])", True, "days from 1 to 31, or -1 for the last"),
    "BYDAY": (f"(-?[1-5])?({DAY})", True, "days such as MO,WE or 1MO or -1FR"),
    "BYSETPOS": ("-?[1-5]", False, "one number from 1 to 5, or -1 for the last"),
    "BYHOUR": ("1?[0-9]|2[0-3]", True, "hours from 0 to 23"),
    "BYMINUTE": ("[1-5]?[0-9]", False, "one minute from 0 to 59: never more often than hourly"),
    "BYSECOND": ("0", False, "0: never more often than hourly"),
}


def split(rule: str) -> dict[str, str]:
    return dict(part.partition("=")[::2] for part in rule.split(";") if part)


def clean(repeat: str, zone: tzinfo) -> str | None:
    """The rule in one spelling, with UNTIL on the wall clock; None if blank. Raises ValueError."""
    repeat = "".join(repeat.upper().split()).removeprefix("RRULE:")
    if repeat in ("", "NONE", "NULL"):
        return None
    parts = split(repeat)
    if "FREQ" not in parts or len(parts) != repeat.count("=") or len(repeat) > 500:
        raise ValueError("`repeat` must be one RRULE, such as FREQ=WEEKLY;BYDAY=MO,WE.")
    for name, value in parts.items():
        if name not in PARTS:
            raise ValueError(f"`repeat` has an unsupported part, {name}. Use only {', '.join(PARTS)}.")
        pattern, is_list, expected = PARTS[name]
        value = re.sub(r"\+|\b0(?=[0-9])", "", value.replace("-", "").replace(":", "") if name == "UNTIL" else value)
        if not all(re.fullmatch(pattern, one) for one in (value.split(",") if is_list else [value])):
            raise ValueError(f"In `repeat`, {name} must be {expected}.")
        parts[name] = ",".join(dict.fromkeys(value.split(",")))
    _check_combination(parts)
    if until := parts.get("UNTIL"):
        try:
            end = datetime.fromisoformat(until if "T" in until else f"{until}T235959")
        except ValueError:
            raise ValueError("In `repeat`, UNTIL must be a date that exists.") from None
        parts["UNTIL"] = f"{end.astimezone(zone) if end.tzinfo else end:%Y%m%dT%H%M%S}"
    return ";".join(f"{name}={parts[name]}" for name in PARTS if name in parts)


def _check_combination(parts: dict[str, str]) -> None:
    numbered = {day not in DAYS for day in _values(parts, "BYDAY")}
    in_month = parts["FREQ"] == "MONTHLY" or (parts["FREQ"] == "YEARLY" and "BYMONTH" in parts)
    problems = {
        "COUNT with UNTIL": "COUNT" in parts and "UNTIL" in parts,
        "BYDAY with BYMONTHDAY": "BYDAY" in parts and "BYMONTHDAY" in parts,
        "BYDAY with both numbered and plain days": len(numbered) > 1,
        "BYMONTHDAY or a numbered BYDAY without FREQ=MONTHLY, or FREQ=YEARLY and BYMONTH": (
            not in_month and ("BYMONTHDAY" in parts or True in numbered)
        ),
        "BYSETPOS except with FREQ=MONTHLY, plain days in BYDAY and one time of day": "BYSETPOS" in parts
        and (parts["FREQ"] != "MONTHLY" or numbered != {False} or "," in parts.get("BYHOUR", "")),
    }
    for problem, found in problems.items():
        if found:
            raise ValueError(f"`repeat` has an unsupported combination: {problem}. Use a simpler rule.")


def describe(rule: str, start: datetime) -> str:
    parts = split(rule)
    unit, interval = UNITS[parts["FREQ"]], int(parts.get("INTERVAL", 1))
    days, months, hours = _values(parts, "BYDAY"), _numbers(parts, "BYMONTH"), _numbers(parts, "BYHOUR")
    dates = _numbers(parts, "BYMONTHDAY")
    # What a rule leaves out, it takes from its start.
    if not days and unit == "week":
        days = [list(DAYS)[start.weekday()]]
    elif not days and unit in ("month", "year"):
        dates = dates or [start.day]
        months = months or ([start.month] if unit == "year" else [])
    if unit == "hour" and interval == 1 and hours:
        unit = "day"
    text = f"every {unit}" if interval == 1 else f"every {interval} {unit}s"
    if dates:
        text += " on the " + _join(_ordinal(date) + " day" * (date < 0) for date in dates)
    elif position := parts.get("BYSETPOS"):
        text += f" on the {_ordinal(int(position))} {_days(days, 'or')}"
    elif days and days[0] not in DAYS:
        text += " on the " + _join(f"{_ordinal(int(day[:-2]))} {DAYS[day[-2:]]}" for day in days)
    elif days and interval == 1 and unit != "hour":
        text = f"every {_days(days)}"
    elif days and unit in ("hour", "day"):
        text += f"{', only' * (interval > 1)} on {_days(days).replace('day', 'days')}"
    elif days:
        text += f" on {'every ' * (unit != 'week' or len(days) > 4)}{_days(days)}"
    if months:
        text += " in " + _join(month_name[month] for month in months)
    if dates and max(map(abs, dates)) > min(monthrange(COMMON_YEAR, month)[1] for month in months or [2]):
        text += " (when there is one)"
    if hours:
        times = _join(f"{hour:02}:{int(parts.get('BYMINUTE', start.minute)):02}" for hour in hours)
        text += f"{', only' * (unit == 'hour')} at {times}"
    if count := parts.get("COUNT"):
        text += ", once" if count == "1" else f", {count} times"
    if "UNTIL" in parts:
        end = datetime.fromisoformat(parts["UNTIL"])
        text += f", until {end.day} {end:%B %Y at %H:%M}".removesuffix(" at 23:59")
    return text


def _values(parts: dict[str, str], name: str) -> list[str]:
    return parts[name].split(",") if name in parts else []


def _numbers(parts: dict[str, str], name: str) -> list[int]:
    return sorted(map(int, _values(parts, name)), key=lambda number: (number < 0, number))


def _days(days: list[str], word: str = "and") -> str:
    ordered = [day for day in DAYS if day in days]
    if ordered in (WEEKDAYS, list(DAYS)):
        return "weekday" if ordered == WEEKDAYS else "day"
    return _join((DAYS[day] for day in ordered), word)


def _ordinal(number: int) -> str:
    if number < 0:
        return "last" if number == -1 else f"{_ordinal(-number)} to last"
    return f"{number}{'th' if 10 < number < 20 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


def _join(items: Iterable[str], word: str = "and") -> str:
    *most, last = items
    return f"{', '.join(most)} {word} {last}" if most else last
