"""A zip of everything held for one chat: files to read, and remembot.jsonl to import."""

import io
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from memory import chats, facts, history
from memory.database import Db
from memory.files import memory_file
from memory.messages import Message
from memory.transfer.records import EXPORT_VERSION

_NOT_INCOGNITO = "NOT EXISTS (SELECT 1 FROM sessions WHERE id = session_id AND incognito)"
_QUERIES = {
    "chat": "SELECT title, model, persona, timezone FROM chats WHERE id = ?",
    "fact": "SELECT text, at, source, retired NOT NULL AS retired FROM facts WHERE chat_id = ? ORDER BY id",
    "entry": "SELECT text, at FROM history WHERE chat_id = ? ORDER BY at, id",
    "reminder": "SELECT text, start, rule, timezone, due_at FROM reminders WHERE chat_id = ?",
    "unanswered": "SELECT json_extract(content, '$.text') AS text FROM inbox WHERE chat_id = ? AND session_id ISNULL",
    "message": "SELECT role, speaker, speaker_id, text, at, coalesce(origin, chat_id || '#' || id) AS origin"
    f" FROM messages WHERE chat_id = ? AND {_NOT_INCOGNITO} ORDER BY at, id",
}


def export_chat(db: Db, chat_id: int, path: Path, default_zone: ZoneInfo) -> None:
    """Rows are streamed, so memory does not grow with the chat. Incognito messages are left out."""
    chat = chats.get(db, chat_id)
    zone = chat.zone(default_zone)
    said = db.execute(f"SELECT * FROM messages WHERE chat_id = ? AND {_NOT_INCOGNITO} ORDER BY at, id", (chat_id,))
    contents = {
        "MEMORY.md": [memory_file.render(chat, facts.current(db, chat_id)).rstrip()],
        "HISTORY.md": (entry.line(zone) for entry in history.latest(db, chat_id)),
        "messages.txt": (Message.from_row(row).line(zone) for row in said),
        "remembot.jsonl": (json.dumps(record, ensure_ascii=False) for record in _records(db, chat_id)),
    }
    with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as archive:
        for name, lines in contents.items():
            with io.TextIOWrapper(archive.open(name, "w", force_zip64=True), "utf-8", newline="\n") as file:
                file.writelines(f"{line}\n" for line in lines)


def _records(db: Db, chat_id: int) -> Iterator[dict[str, Any]]:
    yield {"type": "remembot-export", "version": EXPORT_VERSION, "chat_id": chat_id}
    for kind, query in _QUERIES.items():
        for row in db.execute(query, (chat_id,)):
            yield {"type": kind, **row} | ({"retired": bool(row["retired"])} if kind == "fact" else {})
