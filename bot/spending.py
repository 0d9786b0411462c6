"""The record of every attempt at a model, and the daily budgets that it counts against."""

import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from bot import access
from bot.settings import Settings
from catalog import Attempt
from memory import Db
from memory.text import day, zone_name

ATTEMPT_SECONDS = 31 * 86400


@dataclass(frozen=True, kw_only=True)
class Spent:
    tokens: int
    cost: float

    def __str__(self) -> str:
        return f"{self.tokens:,} tokens, {dollars(self.cost)}"


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def record(db: Db, attempt: Attempt, zone: ZoneInfo) -> None:
    now, tokens = time.time(), (attempt.tokens_in, attempt.tokens_out)
    db.execute(
        "INSERT INTO attempts VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (now, attempt.purpose, attempt.entry.id, attempt.outcome, attempt.seconds, *tokens, attempt.cost),
    )
    db.execute(
        "INSERT INTO spending VALUES (?1, ?2, ?3, ?4, ?5)"
        " ON CONFLICT DO UPDATE SET tokens = tokens + ?4, cost = cost + ?5",
        (day(now, zone), attempt.payer or 0, attempt.purpose, sum(tokens), attempt.cost),
    )


def forget_old_attempts(db: Db, now: float) -> None:
    db.execute("DELETE FROM attempts WHERE at < ?", (now - ATTEMPT_SECONDS,))


def since(db: Db, first_day: str, *, user_id: int | None = None, memory: bool | None = None) -> Spent:
    """Chat includes speech, and memory includes embeddings."""
    tokens, cost = db.execute(
        "SELECT total(tokens), total(cost) FROM spending WHERE day >= ?1 AND (?2 IS NULL OR user_id = ?2)"
        " AND (?3 IS NULL OR (purpose IN ('memory', 'embedding')) = ?3)",
        (first_day, user_id, memory),
    ).fetchone()
    return Spent(tokens=int(tokens), cost=cost)


def by_user(db: Db, first_day: str) -> dict[int, Spent]:
    """The dearest first. User 0 stands for background work and the terminal."""
    query = "SELECT user_id, sum(tokens), total(cost) FROM spending WHERE day >= ? GROUP BY user_id ORDER BY 3 DESC"
    return {user_id: Spent(tokens=tokens, cost=cost) for user_id, tokens, cost in db.execute(query, (first_day,))}


def refusal(db: Db, settings: Settings, user_id: int | None, zone: ZoneInfo | None = None) -> str | None:
    """Why this user may spend no more today, with the reset time in `zone`; None if they may."""
    if user_id is not None and access.is_admin(db, settings, user_id):
        return None
    now = datetime.now(settings.timezone)
    everyone, own = db.execute(
        "SELECT total(cost), total(iif(user_id = ?, cost, 0)) FROM spending WHERE day = ?", (user_id, f"{now:%Y-%m-%d}")
    ).fetchone()
    if user_id is not None and own >= settings.user_daily_budget:
        spent = f"You have used your daily budget of {dollars(settings.user_daily_budget)}"
    elif everyone >= settings.daily_budget:
        spent = "This bot has used its daily budget"
    else:
        return None
    zone = zone or settings.timezone
    midnight = (now + timedelta(days=1)).replace(hour=0, minute=0).astimezone(zone)
    return f"{spent}. It resets on {midnight:%A at %H:%M} ({zone_name(zone)})."
