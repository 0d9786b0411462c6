"""The transaction that takes a message in: who may speak, how fast, and which session it belongs to.

It runs again and again while the disk is full, so all that it counts is in the database.
"""

from bot import access
from bot.mail import inbox, outbox, upgrades
from bot.mail.inbox import Incoming
from bot.settings import Settings
from memory import Db, chats, sessions

QUEUE_LIMIT = 300
"""Unanswered messages in one chat. Telegram forwards 100 at a time."""
NEW_SESSION = "New session started."
INCOGNITO_ON = (
    "Incognito is on. I still know what I knew, but I will remember nothing from here on, and I erase "
    "these messages after a long pause, or when they grow too many. {} ends it."
)
INCOGNITO_OFF = "Incognito is off, and I am erasing its messages."
STILL_INCOGNITO = "Incognito is still on."
WORDS_UNREAD = "I did not read the words after /new; send them as a message."
MANAGERS_ONLY = "Only this group's administrators can do that."


def admit(db: Db, settings: Settings, arrivals: list[Incoming]) -> None:
    """Store or turn away each arrival."""
    for arrival in arrivals:
        if arrival.key and not inbox.is_new(db, arrival.key):
            continue
        incoming = upgrades.readdressed(db, arrival)
        if not access.admit(db, settings, incoming):
            continue
        if incoming.command == "stop" and (_stop(db, incoming) or incoming.pressed):
            continue
        if refusal := _past_limits(db, settings, incoming):
            # One refusal a minute: answering each message of a flood would be a flood of our own.
            # /incognito gets its own, since its sender must not believe that the mode is on.
            sender = f"{incoming.scope.chat_id}/{incoming.user_id}/{incoming.command == 'incognito'}"
            if inbox.is_new(db, f"refused/{sender}/{incoming.at // 60}"):
                outbox.add(db, incoming.scope, outbox.Outgoing(text=refusal, reply_to=incoming.message_id))
            continue
        if incoming.title:
            chats.set_option(db, incoming.scope.chat_id, "title", incoming.title)
        if incoming.command == "new":
            outbox.add(db, incoming.scope, _new_session(db, incoming))
        elif incoming.command == "incognito":
            outbox.add(db, incoming.scope, _switch_incognito(db, incoming))
        elif incoming.command == "stop":
            outbox.add(db, incoming.scope, "I am not writing anything just now.")
        else:
            inbox.add(db, incoming, sessions.current(db, incoming.scope).id)


def _stop(db: Db, stop: Incoming) -> bool:
    """Mark the reply under way and what the sender has queued, so that no later message is taken for them.

    A draft's Stop button names its own message, and stops no other.
    """
    turns = [item for item in inbox.waiting(db, stop.scope) if item.incoming.takes_turn]
    if stop.pressed:
        turns = [item for item in turns if str(item.id) == stop.text]
    inbox.stop(db, turns[:1] + [item for item in turns[1:] if item.incoming.user_id == stop.user_id])
    return bool(turns)


def _past_limits(db: Db, settings: Settings, incoming: Incoming) -> str | None:
    queues = incoming.command not in ("new", "incognito", "stop")
    if queues and inbox.length(db, incoming.scope.chat_id) >= QUEUE_LIMIT:
        return (
            f"{QUEUE_LIMIT} messages are already waiting here, so I am skipping yours from this one on. "
            "Send them again once I have answered."
        )
    limit = settings.messages_per_minute
    if not access.is_admin(db, settings, incoming.user_id) and _too_fast(db, incoming, limit):
        return (
            f"You sent more than {limit} messages in a minute, so I am skipping them from this one on. "
            "Wait a minute, then send them again."
        )
    return None


def _too_fast(db: Db, incoming: Incoming, limit: int) -> bool:
    """By the messages' own dates, so that a backlog is not punished. A batch counts once a second."""
    start, now, end = (f"rate/{incoming.user_id}/{int(incoming.at) + shift}" for shift in (-59, 0, 1))
    key = f"{now}/{'batch' if incoming.gather_until else incoming.key}"
    if inbox.count_keys(db, start, end) >= limit and not inbox.count_keys(db, key, key):
        return True
    inbox.is_new(db, key)
    return False


def _new_session(db: Db, incoming: Incoming) -> str:
    session, said = sessions.current(db, incoming.scope), [NEW_SESSION]
    sessions.seal(db, session, incoming.user_id)
    if session.incognito and incoming.in_group:  # Anyone there may send /new, but the mode is its administrators'.
        sessions.start(db, incoming.scope, incognito=True)
        said.append(STILL_INCOGNITO)
    elif session.incognito:
        said.append(INCOGNITO_OFF)
    if incoming.text:
        said.append(WORDS_UNREAD)
    return " ".join(said)


def _switch_incognito(db: Db, incoming: Incoming) -> str:
    if incoming.in_group and not incoming.manages:
        return MANAGERS_ONLY
    session = sessions.current(db, incoming.scope)
    mode, wish = "on" if session.incognito else "off", incoming.text.lower()
    if wish not in ("", "on", "off"):
        return f"Incognito is {mode}. Send /incognito on or off, with no other words."
    if wish == mode:
        return f"Incognito is {mode} already."
    sessions.seal(db, session, incoming.user_id)
    if session.incognito:
        return INCOGNITO_OFF
    sessions.start(db, incoming.scope, incognito=True)
    return INCOGNITO_ON.format("/incognito" if incoming.in_group else "/incognito or /new")
