"""The durable queue of consolidations and tidy-ups."""

import time
from dataclasses import dataclass

from memory.database import Db


@dataclass(frozen=True, kw_only=True)
class Job:
    id: int
    chat_id: int
    session_id: int | None
    last_message_id: int | None
    payer: int | None
    queued_at: float
    due_at: float
    failures: int
    strikes: int


@dataclass(frozen=True, kw_only=True)
class Backlog:
    jobs: int
    oldest_at: float | None
    failing: int
    parked_messages: int


def queue(db: Db, chat_id: int, session_id: int, *, last_message_id: int | None, payer: int | None) -> None:
    """A session has one job at most: queueing again only moves the point up to which it goes."""
    db.execute(
        "INSERT INTO jobs (chat_id, session_id, last_message_id, payer, queued_at) VALUES (?, ?, ?, ?, ?)"
        " ON CONFLICT DO UPDATE SET last_message_id = excluded.last_message_id",
        (chat_id, session_id, last_message_id, payer, time.time()),
    )


def queue_tidy_up(db: Db, chat_id: int, payer: int | None) -> None:
    db.execute(
        "INSERT INTO jobs (chat_id, payer, queued_at) SELECT ?1, ?2, ?3"
        " WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE chat_id = ?1 AND session_id IS NULL)",
        (chat_id, payer, time.time()),
    )


def is_queued(db: Db, session_id: int) -> bool:
    return db.execute("SELECT 1 FROM jobs WHERE session_id = ?", (session_id,)).fetchone() is not None


def get(db: Db, job_id: int) -> Job | None:
    row = db.execute("SELECT * FROM jobs WHERE id = ?", (job_id,)).fetchone()
    return Job(**row) if row else None


def ready(db: Db, now: float, limit: int) -> list[Job]:
    """Jobs that may run: each the oldest of its chat, and none for a sealed session in mid-turn."""
    rows = db.execute(
        "SELECT * FROM jobs AS job WHERE due_at <= ?"
        " AND id = (SELECT min(id) FROM jobs WHERE chat_id = job.chat_id)"
        " AND (last_message_id NOT NULL"
        " OR NOT EXISTS (SELECT 1 FROM inbox WHERE session_id = job.session_id))"
        " ORDER BY due_at, id LIMIT ?",
        (now, limit),
    )
    return [Job(**row) for row in rows]


def reschedule(db: Db, job: Job, *, due_at: float, failures: int, strikes: int) -> None:
    query = "UPDATE jobs SET due_at = ?, failures = ?, strikes = ? WHERE id = ?"
    db.execute(query, (due_at, failures, strikes, job.id))


def make_all_due(db: Db) -> None:
    db.execute("UPDATE jobs SET due_at = 0 WHERE due_at")


def remove(db: Db, job: Job) -> None:
    db.execute("DELETE FROM jobs WHERE id = ?", (job.id,))


def backlog(db: Db, chat_id: int | None = None) -> Backlog:
    """What waits to be saved, in one chat or in all."""
    where, values = ("1", ()) if chat_id is None else ("chat_id = ?", (chat_id,))
    count, oldest_at, failing = db.execute(
        f"SELECT count(*), min(queued_at), total(failures > 0) FROM jobs WHERE {where}", values
    ).fetchone()
    (parked,) = db.execute(
        f"SELECT count(*) FROM messages INDEXED BY messages_parked WHERE state = 'parked' AND {where}", values
    ).fetchone()
    return Backlog(jobs=count, oldest_at=oldest_at, failing=int(failing), parked_messages=parked)
