"""A chat's own row: its name, its settings and the revision of its memory."""

from dataclasses import dataclass
from typing import Literal
from zoneinfo import ZoneInfo

from memory.database import Db

Option = Literal["title", "model", "persona", "timezone", "forgetting", "tidy_size"]


@dataclass(frozen=True, kw_only=True)
class Chat:
    id: int
    title: str = ""
    model: str | None = None
    persona: str | None = None
    timezone: str | None = None
    forgetting: str | None = None
    revision: int = 0
    erasures: int = 0
    tidy_size: int = 0
    files_stale: int = 0
    file_revision: int = 0
    file_stamp: str | None = None

    def zone(self, default: ZoneInfo) -> ZoneInfo:
        return ZoneInfo(self.timezone) if self.timezone else default


def find(db: Db, chat_id: int) -> Chat | None:
    row = db.execute("SELECT * FROM chats WHERE id = ?", (chat_id,)).fetchone()
    return Chat(**row) if row else None


def get(db: Db, chat_id: int) -> Chat:
    return find(db, chat_id) or Chat(id=chat_id)


def titles(db: Db) -> dict[int, str]:
    return dict(db.execute("SELECT id, title FROM chats"))


def set_option(db: Db, chat_id: int, option: Option, value: str | int | None) -> None:
    db.execute(
        f"INSERT INTO chats (id, {option}) VALUES (?1, ?2)"
        f" ON CONFLICT DO UPDATE SET {option} = ?2 WHERE {option} IS NOT ?2",
        (chat_id, value),
    )


def mark_files_stale(db: Db, chat_id: int) -> None:
    db.execute(
        "INSERT INTO chats (id, files_stale) VALUES (?, 1) ON CONFLICT DO UPDATE SET files_stale = files_stale + 1",
        (chat_id,),
    )


def revise(db: Db, chat_id: int) -> int:
    """Start a new revision. A job that read an earlier one does its piece again instead of committing."""
    mark_files_stale(db, chat_id)
    query = "UPDATE chats SET revision = revision + 1 WHERE id = ? RETURNING revision"
    return int(db.execute(query, (chat_id,)).fetchone()[0])
