"""Sessions: the messages that a chat or topic has in context, and the ways in which they leave it."""

from collections.abc import Iterator
from dataclasses import dataclass

from catalog import estimate_tokens
from memory import chats, jobs, messages, search
from memory.database import Db
from memory.forgetting.scrubbing import request_scrub
from memory.messages import Message
from memory.text import fitting

CONTEXT_MESSAGES = 200
KEPT_MESSAGES = 10
KEPT_TOKENS = 1500
DETACHED = -1
"""The topic of sessions that no conversation continues: imports, and parked messages on a new try."""


@dataclass(frozen=True, kw_only=True)
class Scope:
    chat_id: int
    topic_id: int = 0


@dataclass(frozen=True, kw_only=True)
class Session:
    id: int
    scope: Scope
    sealed: bool
    incognito: bool


def get(db: Db, session_id: int) -> Session | None:
    row = db.execute("SELECT * FROM sessions WHERE id = ?", (session_id,)).fetchone()
    if row is None:
        return None
    scope = Scope(chat_id=row["chat_id"], topic_id=row["topic_id"])
    return Session(id=session_id, scope=scope, sealed=bool(row["sealed"]), incognito=bool(row["incognito"]))


def current(db: Db, scope: Scope) -> Session:
    row = db.execute(
        "SELECT id, incognito FROM sessions WHERE chat_id = ? AND topic_id = ? AND sealed = 0",
        (scope.chat_id, scope.topic_id),
    ).fetchone()
    if row is None:
        return start(db, scope)
    return Session(id=row["id"], scope=scope, sealed=False, incognito=bool(row["incognito"]))


def start(db: Db, scope: Scope, *, incognito: bool = False) -> Session:
    (session_id,) = db.execute(
        "INSERT INTO sessions (chat_id, topic_id, incognito) VALUES (?, ?, ?) RETURNING id",
        (scope.chat_id, scope.topic_id, incognito),
    ).fetchone()
    return Session(id=session_id, scope=scope, sealed=False, incognito=incognito)


def seal(db: Db, session: Session, payer: int | None) -> None:
    """End a session and queue its job. Turns that it has not finished still belong to it."""
    db.execute("UPDATE sessions SET sealed = 1, active_at = NULL WHERE id = ?", (session.id,))
    jobs.queue(db, session.scope.chat_id, session.id, last_message_id=None, payer=payer)
    if session.incognito:
        _erase(db, session)


def append(db: Db, session: Session, said: list[Message], now: float) -> None:
    if session.incognito and session.sealed:
        request_scrub(db)
        return
    chat_id, thread = session.scope.chat_id, session.scope.topic_id
    messages.store(db, chat_id, said, session_id=session.id, thread=thread, indexed=not session.incognito)
    db.execute("UPDATE sessions SET active_at = ? WHERE id = ? AND NOT sealed", (now, session.id))


def withdraw(db: Db, session: Session, message: Message) -> None:
    """Take a message out of the context, because another replaces it."""
    if message.awaits_saving:
        messages.delete(db, session.scope.chat_id, [message.id])
        chats.revise(db, session.scope.chat_id)
    else:
        messages.archive(db, [message.id])


def reword(db: Db, session: Session, message: Message, text: str) -> None:
    """Change the text of an unsaved message. A job that has read the old text does its piece again."""
    chat_id, kind = session.scope.chat_id, search.Kind.MESSAGE
    search.unindex(db, chat_id, kind, [message.id])
    db.execute("UPDATE messages SET text = ?, saved_chars = 0 WHERE id = ?", (text, message.id))
    if not session.incognito:
        search.index(
            db,
            chat_id,
            kind,
            message.id,
            text=text,
            at=message.at,
            speaker=message.speaker,
            thread=session.scope.topic_id,
        )
    chats.revise(db, chat_id)


def context(db: Db, session_id: int) -> list[Message]:
    """The session's latest messages, oldest first."""
    query = "SELECT * FROM messages WHERE session_id = ? ORDER BY id DESC LIMIT ?"
    return [Message.from_row(row) for row in db.execute(query, (session_id, CONTEXT_MESSAGES))][::-1]


def unsaved(db: Db, job: jobs.Job) -> Iterator[Message]:
    """What the job has left to save, oldest first."""
    rows = db.execute(
        "SELECT * FROM messages WHERE session_id = ? AND state = 'live' AND id <= ifnull(?, id) ORDER BY id",
        (job.session_id, job.last_message_id),
    )
    return map(Message.from_row, rows)


def unsaved_before(db: Db, session: Session) -> list[Message]:
    """The latest messages of earlier sessions whose jobs have not committed, oldest first."""
    rows = db.execute(
        "SELECT messages.* FROM sessions CROSS JOIN messages ON session_id = sessions.id"
        " WHERE sessions.chat_id = ? AND topic_id = ? AND sealed = 1 AND sessions.id < ? AND state = 'live'"
        " ORDER BY sessions.id DESC, messages.id DESC LIMIT 40",
        (session.scope.chat_id, session.scope.topic_id, session.id),
    )
    return [Message.from_row(row) for row in rows][::-1]


def relieve_if_overlong(db: Db, session: Session, budget: int) -> bool:
    """Whether the unsaved messages were past `budget` tokens, and so now have a job or, in incognito, are erased."""
    if session.sealed or jobs.is_queued(db, session.id):
        return False
    live = db.execute("SELECT text FROM messages WHERE session_id = ? AND state = 'live'", (session.id,))
    texts = [row[0] for row in live]
    if overlong := len(texts) >= CONTEXT_MESSAGES - KEPT_MESSAGES or estimate_tokens("".join(texts)) > budget:
        _relieve(db, session)
    return overlong


def idle(db: Db, before: float) -> list[int]:
    query = (
        "SELECT id FROM sessions WHERE active_at < ?"
        " AND NOT EXISTS (SELECT 1 FROM inbox WHERE session_id = sessions.id) LIMIT 200"
    )
    return [row[0] for row in db.execute(query, (before,))]


def relieve_idle(db: Db, before: float) -> None:
    for session_id in idle(db, before):
        if session := get(db, session_id):
            _relieve(db, session)


def _relieve(db: Db, session: Session) -> None:
    db.execute("UPDATE sessions SET active_at = NULL WHERE id = ?", (session.id,))
    if session.incognito:
        _erase(db, session)
    elif said := context(db, session.id):
        payer = next((message.speaker_id for message in reversed(said) if message.role == "user"), None)
        jobs.queue(db, session.scope.chat_id, session.id, last_message_id=said[-1].id, payer=payer)


def _erase(db: Db, session: Session) -> None:
    said = [row[0] for row in db.execute("SELECT id FROM messages WHERE session_id = ?", (session.id,))]
    messages.delete(db, session.scope.chat_id, said)
    chats.set_option(db, session.scope.chat_id, "forgetting", None)
    request_scrub(db)


def truncate(db: Db, session: Session) -> None:
    """Archive consolidated and parked messages, except the latest exchanges of a session that goes on."""
    latest = [] if session.sealed else context(db, session.id)[: -KEPT_MESSAGES - 1 : -1]
    staying = {m.id for m in latest[:2] + fitting(latest, KEPT_TOKENS, lambda message: message.text)}
    done = db.execute("SELECT id FROM messages WHERE session_id = ? AND state != 'live'", (session.id,))
    messages.archive(db, [row[0] for row in done if row[0] not in staying])


def has_unfinished_turn(db: Db, session: Session) -> bool:
    return db.execute("SELECT 1 FROM inbox WHERE session_id = ?", (session.id,)).fetchone() is not None


def remove(db: Db, session: Session) -> None:
    db.execute("DELETE FROM sessions WHERE id = ?", (session.id,))


def retry_parked(db: Db) -> None:
    """Give every parked message a new job. Those that are still in a session's context stay there."""
    places = "SELECT DISTINCT chat_id, session_id FROM messages WHERE state = 'parked' ORDER BY session_id"
    for chat_id, session_id in db.execute(places).fetchall():
        own = get(db, session_id) if session_id else None
        session = own or start(db, Scope(chat_id=chat_id, topic_id=DETACHED))
        db.execute(
            "UPDATE messages SET state = 'live', session_id = ?"
            " WHERE chat_id = ? AND state = 'parked' AND session_id IS ?",
            (session.id, chat_id, session_id),
        )
        if own is None:
            seal(db, session, payer=None)
        elif not own.sealed:  # A sealed one has its job.
            _relieve(db, own)
