"""/users"""

from dataclasses import replace

from bot import access
from bot.access import Member
from bot.commands.call import Call, paged
from bot.mail import outbox, upgrades
from bot.mail.channel import Refused
from bot.mail.outbox import Button, Outgoing
from bot.settings import Settings
from memory import Db, Scope, chats
from memory.text import shorten

_ORDER = {"admin": "admin", "allowed": "allowed", "asked": "waiting", "denied": "denied"}
_REMEMBERS = "I remember our conversations, and this bot's admins can read that memory. /help lists what I can do."
_WELCOME = f"You can use this bot now. If you asked me something before, send it again.\n\n{_REMEMBERS}"
_WELCOME_GROUP = (
    "This group can use me now. Mention me or reply to me; I ignore everything else. "
    f"If I miss your mentions, make me an administrator here.\n\n{_REMEMBERS}"
)


async def users(call: Call) -> Outgoing | str:
    database, settings = call.app.database, call.app.settings
    if call.verb in ("allow", "deny", "revoke"):
        ids = [call.number(position) or 0 for position in range(1, len(call.text.split()))]
        if not ids or not all(ids):
            raise Refused(f"Add the numeric id of each user or group, for example: /users {call.verb} 1234 5678")
        allow = call.verb == "allow"
        return await database.write(lambda db: "\n".join(_decide(db, settings, id_, allow=allow) for id_ in ids))
    if call.text and call.number(0) is None:
        raise Refused("Nothing was changed. Send /users, /users allow 1234 or /users revoke 1234.")

    members = await database.read(access.members, settings)
    members.sort(key=lambda member: list(_ORDER).index(member.state))
    page = paged([f"• {member}: {_ORDER[member.state]}" for member in members], call.number(), "users", size=10)
    everyone = "Everyone may use this bot, except those denied here.\n\n" * (settings.allowed_users == "*")
    return Outgoing(
        text=f"{everyone}{page.text}\n\nBy id: /users allow 1234, /users revoke 1234",
        buttons=[*(_buttons(members[index]) for index in page.indexes), page.buttons],
    )


def _buttons(member: Member) -> list[Button]:
    name = shorten(member.name or str(member.id), 20)
    verbs = {"admin": [], "allowed": ["revoke"], "asked": ["allow", "deny"], "denied": ["allow"]}[member.state]
    return [(f"{verb.capitalize()} {name}", f"users {verb} {member.id}") for verb in verbs]


def _decide(db: Db, settings: Settings, chat_id: int, *, allow: bool) -> str:
    chat_id = upgrades.current_id(db, chat_id)
    member = access.find(db, chat_id) or Member(id=chat_id, name=chats.get(db, chat_id).title, state="asked")
    if chat_id in settings.admins or access.admins(db, settings) == {chat_id} or (allow and member.state == "admin"):
        raise Refused(f"{member} is an admin. Set REMEMBOT_ADMINS to change who is.")
    was_allowed = access.is_allowed(db, settings, chat_id)
    access.record(db, replace(member, state="allowed" if allow else "denied"))
    if allow and not was_allowed:
        outbox.add(db, Scope(chat_id=chat_id), _WELCOME_GROUP if chat_id < 0 else _WELCOME)
    if allow:
        return f"{member} may now use this bot."
    return f"{member} may not use this bot. Anything I remember from that chat is kept."
