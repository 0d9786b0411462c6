"""The transaction that takes a message in: who may speak, how fast, and which session it belongs to."""

import time
from collections import deque
from collections.abc import Container

from bot import access
from bot.mail import inbox, outbox
from bot.mail.inbox import Incoming
from bot.settings import Settings
from memory import Db, Scope, chats, sessions

QUEUE_LIMIT = 300
"""Unanswered messages in one chat. Telegram forwards 100 at a time."""
NEW_SESSION = "New session started."
INCOGNITO_ON = (
    "Incognito is on. I still know what I knew, but I will remember nothing from here on, and I erase "
    "these messages after a long pause. /incognito or /new ends it."
)
INCOGNITO_OFF = "Incognito is off, and its messages are erased."
MANAGERS_ONLY = "Only this group's administrators can do that."


class Intake:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._dates: dict[int, deque[float]] = {}
        self._refused_at: dict[int, float] = {}
        self._swept_at = time.time()

    def admit(self, db: Db, arrivals: list[Incoming], answering: Container[Scope]) -> list[Scope]:
        """Store or turn away each arrival. Returns the scopes whose reply is to be stopped."""
        stops = []
        for incoming in arrivals:
            if incoming.key and not inbox.is_new(db, incoming.key):
                continue
            if not access.admit(db, self._settings, incoming) or not self._within_limits(db, incoming):
                continue
            if incoming.title:
                chats.set_option(db, incoming.scope.chat_id, "title", incoming.title)
            if incoming.command in ("new", "incognito"):
                outbox.add(db, incoming.scope, _change_session(db, incoming))
            elif incoming.command != "stop":
                inbox.add(db, incoming, sessions.current(db, incoming.scope).id)
            elif incoming.scope in answering or _awaits_reply(db, incoming.scope):
                stops.append(incoming.scope)
            elif not incoming.pressed:
                outbox.add(db, incoming.scope, "I am not writing anything just now.")
        return stops

    def _within_limits(self, db: Db, incoming: Incoming) -> bool:
        if incoming.command == "stop":
            return True
        if inbox.length(db, incoming.scope.chat_id) >= QUEUE_LIMIT:
            reason = f"{QUEUE_LIMIT} messages are waiting here already. Send the rest once I have answered."
        elif self._too_fast(incoming) and not access.is_admin(db, self._settings, incoming.user_id):
            limit = self._settings.messages_per_minute
            reason = f"You sent more than {limit} messages in a minute. Wait a minute, then send it again."
        else:
            return True
        # One refusal a minute: answering each message of a flood would be a flood of our own.
        if abs(incoming.at - self._refused_at.get(incoming.user_id, 0)) >= 60:
            self._refused_at[incoming.user_id] = incoming.at
            text = f"I did not read this message, nor will I those right after it. {reason}"
            outbox.add(db, incoming.scope, outbox.Outgoing(text=text, reply_to=incoming.message_id))
        return False

    def _too_fast(self, incoming: Incoming) -> bool:
        """By the messages' own dates, so that a backlog is not punished. A batch counts as one."""
        if (now := time.time()) - self._swept_at > 600:
            self._swept_at = now
            self._dates = {user: dates for user, dates in self._dates.items() if dates[-1] > now - 60}
            self._refused_at = {user: at for user, at in self._refused_at.items() if at > now - 60}
        dates = self._dates.setdefault(incoming.user_id, deque(maxlen=self._settings.messages_per_minute))
        if incoming.gather_until and dates and abs(incoming.at - dates[-1]) <= 2:
            return False
        if len(dates) == dates.maxlen and abs(incoming.at - dates[0]) < 60:
            return True
        dates.append(incoming.at)
        return False


def _awaits_reply(db: Db, scope: Scope) -> bool:
    return any(item.incoming.is_talk for item in inbox.waiting(db, scope))


def _change_session(db: Db, incoming: Incoming) -> str:
    toggles = incoming.command == "incognito"
    if toggles and incoming.in_group and not incoming.manages:
        return MANAGERS_ONLY
    session = sessions.current(db, incoming.scope)
    sessions.seal(db, session, incoming.user_id)
    if session.incognito:
        return INCOGNITO_OFF if toggles else f"{NEW_SESSION} {INCOGNITO_OFF}"
    if toggles:
        sessions.start(db, incoming.scope, incognito=True)
        return INCOGNITO_ON
    return NEW_SESSION
