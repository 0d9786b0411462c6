"""Taking what is to be forgotten out of the tables and the index. A scrub then clears the file."""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass

from memory import chats, history, messages, search
from memory.database import Database, Db
from memory.files import memory_file
from memory.forgetting.scrubbing import request_scrub

_TEXTS = {
    "facts": "text",
    "history": "text",
    "messages": "iif(role = 'document', speaker || ' ' || text, text)",
    "reminders": "text",
    "outbox": "json_extract(content, '$.text') || ' ' || json_extract(content, '$.note')",
    "inbox": "iif(session_id IS NULL, json_extract(content, '$.text') || ' ' || json_extract(content, '$.quoted'), '')",
}


@dataclass(frozen=True, kw_only=True)
class Matches:
    """The texts that hold all the words, by table and id. Retired facts are among them."""

    rows: dict[str, dict[int, str]]
    persona: bool

    def __bool__(self) -> bool:
        return self.persona or any(self.rows.values())


def find(db: Db, chat_id: int, words: str, *, known: Matches | None = None, after: int = 0) -> Matches:
    """With `known`, found when the newest message had the id `after`, only later messages are read."""
    holds = search.matcher(words)
    rows = {}
    for table, text in _TEXTS.items():
        query = f"SELECT id, {text} FROM {table} WHERE chat_id = ? AND id > ?"
        found = db.execute(query, (chat_id, after if table == "messages" else 0))
        rows[table] = {id_: text for id_, text in found if holds(text)}
    if known:
        rows["messages"] |= known.rows["messages"]
    return Matches(rows=rows, persona=holds(chats.get(db, chat_id).persona or ""))


async def forget(database: Database, chat_id: int, words: str) -> Matches:
    """Delete what matches. The long search runs beside other chats' writes; only its tail holds them up."""

    def search_all(db: Db) -> tuple[Matches, int]:
        return find(db, chat_id, words), db.execute("SELECT max(id) FROM messages").fetchone()[0] or 0

    def delete(db: Db) -> Matches:
        matches = find(db, chat_id, words, known=known, after=newest)
        messages.delete(db, chat_id, matches.rows["messages"])
        search.unindex(db, chat_id, search.Kind.FACT, matches.rows["facts"])
        search.unindex(db, chat_id, search.Kind.ENTRY, matches.rows["history"])
        for table, found in matches.rows.items():
            db.executemany(f"DELETE FROM {table} WHERE id = ?", [(id_,) for id_ in found])
        if matches.persona:
            chats.set_option(db, chat_id, "persona", None)
        _erased(db, chat_id, matches.rows["facts"].values())
        return matches

    known, newest = await database.read(search_all)
    return await database.write(delete)


def wipe(db: Db, chat_id: int) -> None:
    """Delete all that a chat said and all that was made of it. Its model and incognito mode stay."""
    known = [text for (text,) in db.execute("SELECT text FROM facts WHERE chat_id = ?", (chat_id,))]
    search.drop_chat(db, chat_id)
    for table in ("facts", "changes", "history", "messages", "reminders", "outbox"):
        db.execute(f"DELETE FROM {table} WHERE chat_id = ?", (chat_id,))
    db.execute("DELETE FROM inbox WHERE chat_id = ? AND session_id IS NULL", (chat_id,))
    db.execute("UPDATE chats SET persona = NULL, timezone = NULL, tidy_size = 0 WHERE id = ?", (chat_id,))
    _erased(db, chat_id, known)


def _erased(db: Db, chat_id: int, fact_texts: Iterable[str]) -> None:
    chats.set_option(db, chat_id, "forgetting", None)
    memory_file.note_erased(db, chat_id, fact_texts, chats.revise(db, chat_id))
    db.execute("UPDATE chats SET erasures = erasures + 1 WHERE id = ?", (chat_id,))
    history.rewrite_files(db, chat_id)
    request_scrub(db)


async def expire(database: Database, before: float) -> None:
    """Delete consolidated messages older than `before`. Facts, history and unsaved messages stay."""

    def old(db: Db, first_chat: int) -> list[sqlite3.Row]:
        return db.execute(
            "SELECT chat_id, messages.id FROM chats CROSS JOIN messages ON chat_id = chats.id"
            " WHERE chats.id >= ? AND at < ? AND state IN ('archived', 'kept') ORDER BY chats.id LIMIT 500",
            (first_chat, before),
        ).fetchall()

    def delete(db: Db, rows: list[sqlite3.Row]) -> None:
        for chat_id in {row[0] for row in rows}:
            messages.delete(db, chat_id, [row[1] for row in rows if row[0] == chat_id])
        request_scrub(db)

    first_chat = -(2**63)
    while rows := await database.read(old, first_chat):
        await database.write(delete, rows)
        first_chat = rows[-1][0]
