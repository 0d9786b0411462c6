"""What the bot has to say and has not delivered yet."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from catalog import storable
from memory import Db, Scope, Session, request_scrub, sessions

Button = tuple[str, str]
"""A label, and the command that pressing it gives, without the slash and within 64 bytes."""


@dataclass(frozen=True, kw_only=True)
class Outgoing:
    text: str = ""
    markdown: bool = False
    """Only for what a model wrote. Everything else is shown exactly as it is."""
    note: str = ""
    """The bot's own words, below the text."""
    buttons: Sequence[Sequence[Button]] = ()
    reply_to: int | None = None
    replaces: int | None = None
    """One of the bot's messages, to be edited into this."""
    incognito_session: int | None = None


@dataclass(frozen=True, kw_only=True)
class Parcel:
    id: int
    scope: Scope
    outgoing: Outgoing
    pieces_sent: int
    doubt: int


def add(db: Db, scope: Scope, outgoing: Outgoing | str) -> None:
    content = asdict(Outgoing(text=outgoing) if isinstance(outgoing, str) else outgoing)
    db.execute(
        "INSERT INTO outbox (chat_id, topic_id, content) VALUES (?, ?, ?)",
        (scope.chat_id, scope.topic_id, storable(json.dumps(content, ensure_ascii=False))),
    )


def add_to(db: Db, session: Session, outgoing: Outgoing) -> None:
    add(db, session.scope, replace(outgoing, incognito_session=session.id if session.incognito else None))


def arrivals(db: Db, after: int) -> list[tuple[int, int]]:
    return [(row[0], row[1]) for row in db.execute("SELECT id, chat_id FROM outbox WHERE id > ?", (after,))]


def first(db: Db, chat_id: int) -> Parcel | None:
    row = db.execute("SELECT * FROM outbox WHERE chat_id = ? ORDER BY id LIMIT 1", (chat_id,)).fetchone()
    if row is None:
        return None
    return Parcel(
        id=row["id"],
        scope=Scope(chat_id=chat_id, topic_id=row["topic_id"]),
        outgoing=Outgoing(**json.loads(row["content"])),
        pieces_sent=row["pieces_sent"],
        doubt=row["doubt"],
    )


def record_progress(db: Db, parcel: Parcel) -> bool:
    """False if the parcel has been erased meanwhile."""
    query = "UPDATE outbox SET pieces_sent = ?, doubt = ? WHERE id = ?"
    return db.execute(query, (parcel.pieces_sent, parcel.doubt, parcel.id)).rowcount > 0


def remove(db: Db, parcel: Parcel) -> None:
    db.execute("DELETE FROM outbox WHERE id = ?", (parcel.id,))
    # Delivered late, it may have missed the scrub that followed its session's erasure.
    if (session_id := parcel.outgoing.incognito_session) and not sessions.context(db, session_id):
        request_scrub(db)


def remove_all(db: Db, chat_id: int) -> None:
    db.execute("DELETE FROM outbox WHERE chat_id = ?", (chat_id,))
