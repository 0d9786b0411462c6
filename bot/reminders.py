"""Reminders: stored with their schedule, and moved to the outbox in the transaction that advances it."""

import asyncio
import sqlite3
import time
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

import structlog

from bot import access
from bot.clock.schedule import Schedule
from bot.mail import outbox
from bot.settings import Settings
from memory import Database, Db, Scope
from memory.text import moment, zone_name

log = structlog.get_logger()

PER_CHAT = 100
MAX_LENGTH = 500
LATE_SECONDS = 60


@dataclass(frozen=True, kw_only=True)
class Reminder:
    scope: Scope
    user_id: int
    text: str
    schedule: Schedule
    due_at: float
    id: int = 0

    @property
    def when(self) -> str:
        zone = self.schedule.zone
        return ", then ".join(
            filter(None, [f"{moment(self.due_at, zone)} ({zone_name(zone)})", self.schedule.describe()])
        )


def _from_row(row: sqlite3.Row) -> Reminder:
    return Reminder(
        id=row["id"],
        scope=Scope(chat_id=row["chat_id"], topic_id=row["topic_id"]),
        user_id=row["user_id"],
        text=row["text"],
        schedule=Schedule(start=datetime.fromisoformat(row["start"]), rule=row["rule"], zone=ZoneInfo(row["timezone"])),
        due_at=row["due_at"],
    )


def of_chat(db: Db, chat_id: int) -> list[Reminder]:
    query = "SELECT * FROM reminders WHERE chat_id = ? ORDER BY due_at, id"
    return [_from_row(row) for row in db.execute(query, (chat_id,))]


def add(db: Db, reminder: Reminder) -> Reminder | None:
    """Returns it as stored, or None if the chat is full. One that is set already is not set twice."""
    scope, schedule = reminder.scope, reminder.schedule
    existing = of_chat(db, scope.chat_id)
    for other in existing:
        if (other.scope, other.text, other.when) == (scope, reminder.text, reminder.when):
            return other
    if len(existing) >= PER_CHAT:
        return None
    row = db.execute(
        "INSERT INTO reminders (chat_id, topic_id, user_id, text, start, rule, timezone, due_at)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING *",
        (
            *(scope.chat_id, scope.topic_id, reminder.user_id, reminder.text),
            *(schedule.start.isoformat(), schedule.rule, schedule.zone.key, reminder.due_at),
        ),
    ).fetchone()
    return _from_row(row)


def cancel(db: Db, reminder: Reminder) -> None:
    db.execute("DELETE FROM reminders WHERE id = ?", (reminder.id,))


def _due(db: Db, now: float) -> list[Reminder]:
    query = "SELECT * FROM reminders WHERE due_at <= ? ORDER BY due_at LIMIT 500"
    return [_from_row(row) for row in db.execute(query, (now,))]


def fire(db: Db, settings: Settings, now: float) -> None:
    """However many occurrences were missed, each reminder arrives once."""
    for reminder in _due(db, now):
        text = f"⏰ {reminder.text}"
        if now - reminder.due_at > LATE_SECONDS:
            text += f"\n(Late: this was due {moment(reminder.due_at, reminder.schedule.zone)}.)"
        if access.is_allowed(db, settings, reminder.scope.chat_id):
            outbox.add(db, reminder.scope, text)
        if due_at := reminder.schedule.next_after(now):
            db.execute("UPDATE reminders SET due_at = ? WHERE id = ?", (due_at, reminder.id))
        else:
            cancel(db, reminder)


async def run(database: Database, settings: Settings, outgoing: asyncio.Event) -> None:
    while True:
        try:
            if await database.read(_due, time.time()):
                await database.write(fire, settings, time.time())
                outgoing.set()
        except Exception:
            log.exception("reminders.failed")
        await asyncio.sleep(1)
