"""When a reminder is due: once, or by an RFC 5545 rule, on the wall clock of its zone."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from dateutil.rrule import rrulestr
from dateutil.tz import datetime_exists

from bot.clock import rules

MAX_YEARS_AWAY = 100
PERIODS = {"HOURLY": timedelta(hours=1), "DAILY": timedelta(days=1), "WEEKLY": timedelta(weeks=1)}


@dataclass(frozen=True)
class Schedule:
    start: datetime  # naive wall-clock time
    rule: str | None  # as `parse` leaves it
    zone: ZoneInfo

    @classmethod
    def parse(cls, when: str, repeat: str | None, zone: ZoneInfo, now: float) -> "Schedule":
        """A schedule with a time after `now`, or ValueError with a sentence for the model that asked."""
        clock = datetime.fromtimestamp(now, zone)
        start = _start(when, zone, clock.year)
        schedule = cls(start, rules.clean(repeat or "", zone), zone)
        reading = f"It is now {clock:%Y-%m-%dT%H:%M}."
        if schedule.rule is None:
            if schedule.next_after(now) is None:
                raise ValueError(f"`when` is in the past. {reading} Give a later time.")
        elif not _ever_matches(schedule.rule, start):
            raise ValueError("`repeat` has no future occurrence: no date matches it. Check its parts.")
        elif (due := schedule.next_after(now)) is None:
            raise ValueError(f"`repeat` has no future occurrence. {reading} Check `when`, COUNT and UNTIL.")
        elif "COUNT" in schedule.rule and schedule.next_after(schedule._instant(start) - 1) != due:
            raise ValueError(f"`when` is in the past, and COUNT starts there. {reading} Give a later time.")
        return schedule

    def next_after(self, at: float) -> float | None:
        """The first due time later than `at`, in Unix seconds.

        A time that the clocks skip is due as the gap ends; one that they repeat is due the first time.
        """
        # Three hours of margin cover a change of the clocks.
        since = datetime.fromtimestamp(at, self.zone).replace(tzinfo=None) - timedelta(hours=3)
        times = (self._instant(wall) for wall in self._occurrences(since) if wall >= since)
        return next((time for time in times if time > at), None)

    def describe(self) -> str:
        """The repetition in plain English, such as "every weekday", or "" if there is none."""
        return rules.describe(self.rule, self.start) if self.rule else ""

    def _occurrences(self, since: datetime) -> Iterable[datetime]:
        if not self.rule:
            return [self.start]
        start, parts = self.start, rules.split(self.rule)
        # dateutil walks from the start, so skip the whole periods that have passed.
        if parts["FREQ"] in PERIODS and "COUNT" not in parts and since > start:
            step = PERIODS[parts["FREQ"]] * int(parts.get("INTERVAL", 1))
            start += (since - start) // step * step
        return rrulestr(self.rule, dtstart=start)

    def _instant(self, wall: datetime) -> float:
        while not datetime_exists(wall, self.zone):
            wall = wall.replace(second=0) + timedelta(minutes=1)
        return wall.replace(tzinfo=self.zone).timestamp()


def _start(when: str, zone: ZoneInfo, this_year: int) -> datetime:
    when = when.strip().upper()
    try:
        start = datetime.fromisoformat(when)
    except ValueError:
        start = None
    if start is None or len(when) <= len("2027-03-05"):
        raise ValueError("`when` must be a local date and time of day, such as 2027-03-05T09:00.")
    if abs(start.year - this_year) > MAX_YEARS_AWAY:
        raise ValueError(f"`when` must be within {MAX_YEARS_AWAY} years of now, which is {this_year}.")
    return (start.astimezone(zone) if start.tzinfo else start).replace(tzinfo=None, microsecond=0)


def _ever_matches(rule: str, start: datetime) -> bool:
    # dateutil gives up only in the year 9999. The calendar repeats every 400 years, so ask in its last cycle.
    endless = ";".join(part for part in rule.split(";") if not part.startswith("UNTIL"))
    try:
        return any(rrulestr(endless, dtstart=start.replace(year=9600 + start.year % 400)))
    except ValueError:  # an INTERVAL that never lands on BYHOUR
        return False
