"""What has arrived and is not answered yet. A row goes in the transaction that stores its answer."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal, NamedTuple

from memory import Db, Scope, request_scrub

SEEN_SECONDS = 2 * 86400
"""Telegram offers an unconfirmed update for one day."""
_COMMAND = re.compile(r"/([A-Za-z0-9_]{1,64})(?:@(\w+))?(?:\s+(.*))?", re.DOTALL)


class Typed(NamedTuple):
    name: str
    bot: str | None
    text: str


def parse_command(text: str) -> Typed | None:
    found = _COMMAND.fullmatch(text)
    return Typed(found[1].lower(), found[2], (found[3] or "").strip()) if found else None


@dataclass(frozen=True, kw_only=True)
class Attachment:
    kind: Literal["voice", "photo", "document"]
    file_id: str
    name: str
    mime_type: str = ""
    size: int = 0
    seconds: float = 0
    quoted: bool = False
    """It is in the message replied to, and so not the sender's own."""


@dataclass(frozen=True, kw_only=True)
class Incoming:
    """A message, an edit or a command, from any front end. A pressed button is a command."""

    scope: Scope
    user_id: int
    name: str
    at: float
    text: str = ""
    """For a command, what follows its name."""
    key: str | None = None
    """The same each time that this is delivered."""
    title: str = ""
    message_id: int | None = None
    origin: str | None = None
    """Names the message for good, unlike its id: an upgrade, or another bot, numbers messages afresh."""
    command: str | None = None
    pressed: bool = False
    """`message_id` is then the bot's own message, which holds the button."""
    edited: bool = False
    manages: bool = False
    """Known on arrival to be an administrator of the group."""
    quoted: str = ""
    quoted_from: str = ""
    forwarded_from: str | None = None
    attachment: Attachment | None = None
    unsupported: str | None = None
    """What it holds that the bot cannot read, in the plural: "videos"."""
    gather_until: float = 0
    """More of the same paste, album or batch of forwards may arrive until then."""
    stopped: bool = False
    """/stop came after it, before it was answered."""

    @property
    def in_group(self) -> bool:
        return self.scope.chat_id < 0

    @property
    def is_talk(self) -> bool:
        return self.command is None and not self.edited

    @property
    def takes_turn(self) -> bool:
        return self.is_talk or self.command == "retry"


@dataclass(frozen=True, kw_only=True)
class Pending:
    id: int
    scope: Scope
    session_id: int
    incoming: Incoming
    crashes: int
    preview_id: int | None


def is_new(db: Db, key: str) -> bool:
    """True once for each key. Update ids may start again from a lower number, so no maximum is kept."""
    query = "INSERT OR IGNORE INTO seen_updates VALUES (strftime('%s'), ?)"
    return db.execute(query, (key,)).rowcount > 0


def count_keys(db: Db, first: str, last: str) -> int:
    query = "SELECT count(*) FROM seen_updates WHERE key BETWEEN ? AND ?"
    return int(db.execute(query, (first, last)).fetchone()[0])


def forget_old_keys(db: Db, now: float) -> None:
    db.execute("DELETE FROM seen_updates WHERE at < ?", (now - SEEN_SECONDS,))


def add(db: Db, incoming: Incoming, session_id: int) -> None:
    db.execute(
        "INSERT INTO inbox (chat_id, topic_id, session_id, content) VALUES (?, ?, ?, ?)",
        (incoming.scope.chat_id, incoming.scope.topic_id, session_id, json.dumps(asdict(incoming))),
    )


def length(db: Db, chat_id: int) -> int:
    query = "SELECT count(session_id) FROM inbox WHERE chat_id = ?"
    return int(db.execute(query, (chat_id,)).fetchone()[0])


def newest_id(db: Db) -> int:
    return int(db.execute("SELECT max(id) FROM inbox").fetchone()[0] or 0)


def arrivals(db: Db, after: int) -> list[tuple[int, Scope]]:
    query = "SELECT id, chat_id, topic_id FROM inbox WHERE id > ? AND session_id NOT NULL"
    return [(row[0], Scope(chat_id=row[1], topic_id=row[2])) for row in db.execute(query, (after,))]


def waiting(db: Db, scope: Scope) -> list[Pending]:
    rows = db.execute(
        "SELECT * FROM inbox WHERE chat_id = ? AND topic_id = ? AND session_id NOT NULL ORDER BY id",
        (scope.chat_id, scope.topic_id),
    )
    return [
        Pending(
            id=row["id"],
            scope=scope,
            session_id=row["session_id"],
            incoming=_parse(row["content"]),
            crashes=row["crashes"],
            preview_id=row["preview_id"],
        )
        for row in rows
    ]


def _parse(content: str) -> Incoming:
    fields = json.loads(content)
    fields["scope"] = Scope(**fields["scope"])
    fields["attachment"] = fields["attachment"] and Attachment(**fields["attachment"])
    return Incoming(**fields)


def close(db: Db, batch: Sequence[Pending]) -> bool:
    """Remove what is now answered. False if it was answered already."""
    return db.executemany("DELETE FROM inbox WHERE id = ?", [(item.id,) for item in batch]).rowcount > 0


def stop(db: Db, items: Sequence[Pending]) -> None:
    query = "UPDATE inbox SET content = json_set(content, '$.stopped', json('true')) WHERE id = ?"
    db.executemany(query, [(item.id,) for item in items])


def erase_text(db: Db, item: Pending) -> None:
    db.execute("UPDATE inbox SET content = json_set(content, '$.text', '') WHERE id = ?", (item.id,))
    request_scrub(db)


def is_stopped(db: Db, item: Pending) -> bool:
    query = "SELECT 1 FROM inbox WHERE id = ? AND json_extract(content, '$.stopped')"
    return db.execute(query, (item.id,)).fetchone() is not None


def count_crash(db: Db, item: Pending, weight: int) -> None:
    db.execute("UPDATE inbox SET crashes = crashes + ? WHERE id = ?", (weight, item.id))


def set_aside(db: Db, item: Pending) -> None:
    db.execute("UPDATE inbox SET session_id = NULL WHERE id = ?", (item.id,))
    # What was said in incognito mode must not outlive its session.
    incognito = "SELECT 1 FROM sessions WHERE id = ? AND incognito"
    db.execute(f"DELETE FROM inbox WHERE id = ? AND EXISTS ({incognito})", (item.id, item.session_id))


def note_preview(db: Db, item: Pending, message_id: int) -> None:
    db.execute("UPDATE inbox SET preview_id = ? WHERE id = ?", (message_id, item.id))
