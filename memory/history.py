"""A chat's history: one dated paragraph for each piece of conversation that was consolidated."""

from dataclasses import dataclass
from datetime import tzinfo

from memory import chats, search
from memory.database import Db
from memory.secrets import mask
from memory.text import one_line, stamp


@dataclass(frozen=True, kw_only=True)
class Entry:
    id: int
    text: str
    at: float

    def line(self, zone: tzinfo) -> str:
        return f"[{stamp(self.at, zone)}] {self.text}"


def append(db: Db, chat_id: int, text: str, at: float) -> None:
    text = one_line(mask(text))
    query = "INSERT INTO history (chat_id, text, at) VALUES (?, ?, ?) RETURNING id"
    (entry_id,) = db.execute(query, (chat_id, text, at)).fetchone()
    search.index(db, chat_id, search.Kind.ENTRY, entry_id, text=text, at=at)
    chats.mark_files_stale(db, chat_id)


def latest(db: Db, chat_id: int, count: int = -1, *, skip: int = 0) -> list[Entry]:
    """The newest `count` entries (all by default) after leaving out the newest `skip`, oldest first."""
    query = "SELECT id, text, at FROM history WHERE chat_id = ? ORDER BY at DESC, id DESC LIMIT ? OFFSET ?"
    return [Entry(**row) for row in db.execute(query, (chat_id, count, skip))][::-1]


def count(db: Db, chat_id: int) -> int:
    return int(db.execute("SELECT count(*) FROM history WHERE chat_id = ?", (chat_id,)).fetchone()[0])


def rewrite_files(db: Db, chat_id: int) -> None:
    """Have the monthly files written afresh, after an erasure or a change of time zone."""
    db.execute("UPDATE history SET rolled = 0 WHERE chat_id = ? AND rolled", (chat_id,))
    chats.mark_files_stale(db, chat_id)
