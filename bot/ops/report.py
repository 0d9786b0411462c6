"""The status report, the same for /status and `remembot status`."""

import json
import time
from collections import Counter, defaultdict

from bot import spending
from bot.settings import Settings
from memory import Db, jobs, state
from memory.text import day, shorten, stamp

INCIDENT = "incident:"
RESTING = "resting"
RETRY = "retry_requested"
"""Names in `state`, through which the running bot and the command line talk."""

WINDOW_DAYS = 7
WINDOW_ATTEMPTS = 20_000
"""A busy bot's window is shorter, so that the report costs the same at any size."""
LISTED = 10


def span(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def queues(db: Db) -> dict[str, int]:
    """Messages that are unanswered, undelivered, and set aside for making the bot fail."""
    rows = {
        "unanswered": "inbox WHERE session_id NOT NULL AND json_extract(content, '$.command') IS NULL",
        "undelivered": "outbox",
        "set_aside": "inbox WHERE session_id IS NULL",
    }
    return {name: db.execute(f"SELECT count(*) FROM {where}").fetchone()[0] for name, where in rows.items()}


def stored_rests(db: Db) -> dict[str, float]:
    """Seconds left of each rest that the running bot has published."""
    ends, now = json.loads(state.get(db, RESTING) or "{}"), time.time()
    return {name: until - now for name, until in ends.items() if until > now}


def render(db: Db, settings: Settings, resting: dict[str, float]) -> str:
    """Plain text that holds nothing of what anyone said. `resting` has the seconds left of each rest."""
    now = time.time()
    today = day(now, settings.timezone)
    rests = [f"{name}, for {span(left)} more" for name, left in resting.items()]
    sections = [
        _listed("Open incidents", [*state.starting_with(db, INCIDENT).values()]),
        _waiting(db, now),
        _listed("Resting models", rests),
        _attempts(db, settings, now),
        f"Spent today: {spending.since(db, today)}\nSpent this month: {spending.since(db, f'{today[:7]}-01')}",
    ]
    return "\n\n".join(sections)


def _listed(title: str, items: list[str]) -> str:
    lines = [f"\n• {shorten(item, 400)}" for item in items[:LISTED]]
    more = f"\n• and {len(items) - LISTED:,} more" * (len(items) > LISTED)
    return f"{title}:{''.join(lines) or ' none'}{more}"


def _waiting(db: Db, now: float) -> str:
    backlog, waiting = jobs.backlog(db), queues(db)
    pending = f"Pending jobs: {backlog.jobs:,}"
    if backlog.oldest_at is not None:
        pending += f" ({backlog.failing:,} failing; the oldest has waited {span(now - backlog.oldest_at)})"
    parked, set_aside = backlog.parked_messages, waiting["set_aside"]
    return (
        f"{pending}\n"
        f"Parked messages: {parked:,}{' (no model could summarise them; kept whole)' * bool(parked)}\n"
        f"Set-aside messages: {set_aside:,}{' (answering them crashed; see the log)' * bool(set_aside)}\n"
        f"Messages to answer: {waiting['unanswered']:,}; to deliver: {waiting['undelivered']:,}"
    )


def _attempts(db: Db, settings: Settings, now: float) -> str:
    rows = db.execute(
        "SELECT at, purpose, model, outcome, seconds FROM attempts WHERE at > ? ORDER BY at DESC LIMIT ?",
        (now - WINDOW_DAYS * 86400, WINDOW_ATTEMPTS),
    ).fetchall()
    saved = Counter[str]()
    failures = defaultdict[str, Counter[str]](Counter)
    times = defaultdict[str, list[float]](list)
    for _, purpose, model, outcome, seconds in rows:
        if outcome == "ok":
            times[purpose].append(seconds)
            if purpose == "memory":
                saved[model] += 1
        elif outcome != "cancelled":
            failures[outcome][model] += 1

    shares = [f"{model}: {count / saved.total():.0%} ({count:,})" for model, count in saved.most_common()]
    kinds = [
        f"{kind}: {models.total():,} ({', '.join(model for model, _ in models.most_common(3))})"
        for kind, models in sorted(failures.items(), key=lambda item: -item[1].total())
    ]
    latencies = [
        f"{purpose}: median {taken[len(taken) // 2]:.1f} s, 95% within {taken[len(taken) * 95 // 100]:.1f} s"
        for purpose, taken in sorted((purpose, sorted(taken)) for purpose, taken in times.items())
    ]
    cut_short = len(rows) == WINDOW_ATTEMPTS
    period = f"since {stamp(rows[-1][0], settings.timezone)}" if cut_short else f"in the last {WINDOW_DAYS} days"
    return "\n".join(
        [
            f"Requests to models {period}: {len(rows):,}",
            _listed("Consolidations saved", shares),
            _listed("Failures", kinds),
            _listed("Latency of answers", latencies),
        ]
    )
