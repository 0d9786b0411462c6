"""Storing imported records, in short transactions. What is stored already is never added again."""

from collections import Counter
from collections.abc import Sequence

from catalog import storable
from memory import chats, facts, history, messages, sessions
from memory.database import Db
from memory.facts import Fact
from memory.messages import Message
from memory.secrets import mask
from memory.sessions import Scope
from memory.text import one_line
from memory.transfer.records import ImportedEntry, ImportedFact, ImportedMessage, Record


def store(db: Db, chat_id: int, records: Sequence[Record], *, now: float, consolidate: bool) -> Counter[str]:
    """Returns how many messages, facts and entries were new. Records without a date get `now`."""
    if chats.find(db, chat_id) is None:
        chats.mark_files_stale(db, chat_id)
    said = [record for record in records if isinstance(record, ImportedMessage)]
    return Counter(
        messages=_store_messages(db, chat_id, said, consolidate),
        facts=_store_facts(db, chat_id, [record for record in records if isinstance(record, ImportedFact)], now),
        entries=sum(_store_entry(db, chat_id, record, now) for record in records if isinstance(record, ImportedEntry)),
    )


def _store_messages(db: Db, chat_id: int, records: list[ImportedMessage], consolidate: bool) -> int:
    # What the bot itself stored has another origin than in an export, or none: it is known by time and text.
    known = (
        "SELECT 1 FROM messages WHERE chat_id = ? AND at = ? AND text = ?"
        " AND (origin IS NULL OR origin LIKE chat_id || '/%')"
    )
    new = [
        Message(
            role=record.role,
            speaker=one_line(record.speaker),
            speaker_id=record.speaker_id,
            text=record.text,
            at=record.at,
            origin=record.origin,
        )
        for record in records
        if not db.execute(known, (chat_id, record.at, storable(record.text))).fetchone()
    ]
    if not consolidate or not new:
        return messages.store(db, chat_id, new, session_id=None)
    session = sessions.start(db, Scope(chat_id=chat_id, topic_id=sessions.DETACHED))
    sessions.seal(db, session, payer=None)
    spoken = messages.store(db, chat_id, [m for m in new if m.role != "document"], session_id=session.id)
    return spoken + messages.store(db, chat_id, [m for m in new if m.role == "document"], session_id=None)


def _store_facts(db: Db, chat_id: int, records: list[ImportedFact], now: float) -> int:
    if not records:
        return 0
    ever = {facts.key(row[0]) for row in db.execute("SELECT text FROM facts WHERE chat_id = ?", (chat_id,))}
    new = [
        Fact(text=record.text, at=record.at or now, source="user" if record.pinned else "import")
        for record in records
        if facts.key(mask(record.text)) not in ever
    ]
    return facts.change(db, chat_id, "import", add=new)


def _store_entry(db: Db, chat_id: int, record: ImportedEntry, now: float) -> bool:
    # HISTORY.md gives times only to the minute.
    earliest, latest = (record.at - 60, record.at + 60) if record.at else (0, now + 86400)
    known = "SELECT 1 FROM history WHERE chat_id = ? AND at > ? AND at < ? AND text = ?"
    if db.execute(known, (chat_id, earliest, latest, one_line(mask(record.text)))).fetchone():
        return False
    history.append(db, chat_id, record.text, record.at or now)
    return True
