"""What was said, from its arrival in a session to the searchable archive."""

import json
import sqlite3
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import tzinfo
from typing import Literal

from catalog import storable
from memory import search
from memory.database import Db
from memory.text import moment

Role = Literal["user", "assistant", "document"]
State = Literal["live", "kept", "parked", "archived"]


@dataclass(frozen=True, kw_only=True)
class Message:
    role: Role
    speaker: str
    text: str
    at: float
    speaker_id: int | None = None
    origin: str | None = None
    pictures: tuple[str, ...] = ()
    id: int = 0
    state: State = "live"
    saved_chars: int = 0

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "Message":
        columns = {name: row[name] for name in cls.__dataclass_fields__ if name != "pictures"}
        return cls(**columns, pictures=tuple(json.loads(row["pictures"] or "[]")))

    @property
    def awaits_saving(self) -> bool:
        return self.state in ("live", "parked")

    @property
    def signed(self) -> str:
        """The text after its speaker's name.

        A person comes with an id, since anyone can take any name, "Assistant" too. Further lines are
        indented, so that none can pass for another speaker's.
        """
        who = f"{self.speaker} (user {self.speaker_id or 0})" if self.role == "user" else self.speaker
        return f"{who}: " + "\n  ".join(self.text.splitlines())

    def line(self, zone: tzinfo) -> str:
        return f"[{moment(self.at, zone)}] {self.signed}"


def store(
    db: Db, chat_id: int, new: Iterable[Message], *, session_id: int | None, thread: int = 0, indexed: bool = True
) -> int:
    """Add messages to a session, or to the archive. Returns how many: a known origin is left out."""
    stored = []
    for message in new:
        text, speaker = storable(message.text), storable(message.speaker)
        row = db.execute(
            "INSERT INTO messages"
            " (chat_id, session_id, role, speaker_id, speaker, text, at, state, origin, pictures)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING id",
            (
                *(chat_id, session_id, message.role, message.speaker_id, speaker, text, message.at),
                "archived" if session_id is None else "live",
                message.origin,
                json.dumps(message.pictures) if message.pictures else None,
            ),
        ).fetchone()
        if row:
            stored.append(search.Item(row[0], text, message.at, speaker))
    if stored and indexed:
        search.index_many(db, chat_id, search.Kind.MESSAGE, stored, thread=thread)
    return len(stored)


def latest_version(db: Db, chat_id: int, origin: str) -> Message | None:
    """The message with this origin, or its last correction, whose origin goes on with "+"."""
    query = "SELECT * FROM messages WHERE chat_id = ? AND origin >= ?2 AND origin < ?2 || ',' ORDER BY +id DESC"
    row = db.execute(query, (chat_id, origin)).fetchone()
    return Message.from_row(row) if row else None


def set_state(db: Db, ids: Collection[int], state: Literal["kept", "parked"]) -> None:
    db.executemany("UPDATE messages SET state = ? WHERE id = ?", [(state, id_) for id_ in ids])


def note_saved_part(db: Db, part: Message) -> None:
    """`part` has the text that follows what was consolidated of its message before."""
    db.execute("UPDATE messages SET saved_chars = ? WHERE id = ?", (part.saved_chars + len(part.text), part.id))


def archive(db: Db, ids: Collection[int]) -> None:
    """Take messages out of their session. Parked ones stay parked."""
    db.executemany(
        "UPDATE messages SET state = iif(state = 'parked', state, 'archived'), session_id = NULL, pictures = NULL"
        " WHERE id = ?",
        [(id_,) for id_ in ids],
    )


def delete(db: Db, chat_id: int, ids: Collection[int]) -> None:
    search.unindex(db, chat_id, search.Kind.MESSAGE, ids)
    db.executemany("DELETE FROM messages WHERE id = ? AND chat_id = ?", [(id_, chat_id) for id_ in ids])
