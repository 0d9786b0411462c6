"""Who may talk to the bot. Access goes by chat: a private chat has its user's id, a group its own."""

import secrets
import time
from dataclasses import dataclass
from typing import Literal

from bot.mail import outbox
from bot.mail.channel import TERMINAL
from bot.mail.inbox import Incoming
from bot.mail.outbox import Outgoing
from bot.settings import Settings
from memory import Db, Scope, chats, state
from memory.text import one_line

Standing = Literal["admin", "allowed", "asked", "denied"]

ASKS_PER_HOUR = 5
"""Requests passed on to the admins. Later ones wait in /users."""
STRANGERS_PER_HOUR = 200
"""Strangers who are answered at all, so that a flood cannot use up the bot's sending rate."""
_INVITE = "admin_invite"


@dataclass(frozen=True, kw_only=True)
class Member:
    id: int
    name: str
    state: Standing

    def __str__(self) -> str:
        return f"{self.name or 'unnamed'} ({'group' if self.id < 0 else 'user'} {self.id})"


def find(db: Db, chat_id: int) -> Member | None:
    row = db.execute("SELECT id, name, state FROM access WHERE id = ?", (chat_id,)).fetchone()
    return Member(**row) if row else None


def record(db: Db, member: Member) -> None:
    row = (member.id, one_line(member.name), member.state, time.time())
    db.execute("INSERT OR REPLACE INTO access VALUES (?, ?, ?, ?)", row)


def admins(db: Db, settings: Settings) -> set[int]:
    return {*settings.admins, *(row[0] for row in db.execute("SELECT id FROM access WHERE state = 'admin'"))}


def is_admin(db: Db, settings: Settings, user_id: int) -> bool:
    return user_id == TERMINAL or user_id in admins(db, settings)


def is_allowed(db: Db, settings: Settings, chat_id: int) -> bool:
    """An admin's decision in the chat outranks REMEMBOT_ALLOWED_USERS."""
    if chat_id == TERMINAL or chat_id in settings.admins:
        return True
    if (member := find(db, chat_id)) and member.state != "asked":
        return member.state != "denied"
    return settings.allowed_users == "*" or chat_id in settings.allowed_users


def members(db: Db, settings: Settings) -> list[Member]:
    """Everyone with a standing, whether from the settings or from the admins."""
    names = chats.titles(db)
    names.pop(TERMINAL, None)
    listed = names if settings.allowed_users == "*" else settings.allowed_users
    found = {id_: Member(id=id_, name=names.get(id_, ""), state="allowed") for id_ in listed}
    for row in db.execute("SELECT id, name, state FROM access ORDER BY at DESC"):
        if row["state"] != "asked" or row["id"] not in found:
            found[row["id"]] = Member(id=row["id"], name=names.get(row["id"]) or row["name"], state=row["state"])
    found |= {id_: Member(id=id_, name=names.get(id_, ""), state="admin") for id_ in settings.admins}
    return list(found.values())


def tell_admins(db: Db, settings: Settings, outgoing: Outgoing | str) -> None:
    for admin in admins(db, settings):
        outbox.add(db, Scope(chat_id=admin), outgoing)


def invite(db: Db, settings: Settings) -> str | None:
    """While there is no admin, the code that makes one of whoever sends it with /start."""
    if admins(db, settings):
        state.remove(db, _INVITE)
        return None
    code = state.get(db, _INVITE) or secrets.token_urlsafe(18)
    state.put(db, _INVITE, code)
    return code


def admit(db: Db, settings: Settings, incoming: Incoming) -> bool:
    """Whether to take this in. A stranger is told once that the bot is private, and the admins are asked."""
    chat_id = incoming.scope.chat_id
    if incoming.command == "start" and not incoming.in_group and _claims_invite(db, incoming.text):
        record(db, Member(id=chat_id, name=incoming.name, state="admin"))
        outbox.add(db, incoming.scope, "You are now this bot's admin. I will ask you before I let anyone in.")
    if is_allowed(db, settings, chat_id):
        return True
    if find(db, chat_id) is None:
        _turn_away(db, settings, incoming)
    return False


def _claims_invite(db: Db, text: str) -> bool:
    code = state.get(db, _INVITE)
    return code is not None and secrets.compare_digest(code.encode(), text.encode()) and state.remove(db, _INVITE)


def _turn_away(db: Db, settings: Settings, incoming: Incoming) -> None:
    query = "SELECT count(*) FROM access WHERE state = 'asked' AND at > ?"
    (recent,) = db.execute(query, (time.time() - 3600,)).fetchone()
    if recent >= STRANGERS_PER_HOUR:
        return
    member = Member(id=incoming.scope.chat_id, name=one_line(incoming.title), state="asked")
    record(db, member)
    whom = "this group" if incoming.in_group else "you"
    outbox.add(
        db,
        incoming.scope,
        f"This bot is private. Its admin can let {whom} in (id {member.id}), and I will tell you if so.",
    )
    if recent < ASKS_PER_HOUR:
        more = "\nMany are asking, so for now I will list the rest only in /users." * (recent == ASKS_PER_HOUR - 1)
        everyone = " Allowing a group lets all its members talk to me there." * incoming.in_group
        buttons = [[("Allow", f"users allow {member.id}"), ("Deny", f"users deny {member.id}")]]
        tell_admins(db, settings, Outgoing(text=f"{member} wants to use this bot.{everyone}{more}", buttons=buttons))
