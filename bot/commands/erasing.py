"""/forget and /wipe. Both confirm only once the words have left the disk."""

import json
from collections.abc import Awaitable
from typing import TypeVar

from bot.commands.call import Call, counted
from bot.mail import inbox
from bot.mail.channel import Refused
from bot.mail.outbox import Outgoing
from memory import ScrubFailed, chats, erasure
from memory.text import one_line, shorten

T = TypeVar("T")

MAX_LENGTH = 200
SHOWN = 5
USAGE = "Give me a few words, for example: /forget Porto. I show what mentions them before I erase it."
KEPT = "Nothing was erased."
OUT_OF_REACH = "The messages in this Telegram chat stay until you delete them yourself."
_NOUNS = {
    "facts": ("fact", "facts"),
    "history": ("history entry", "history entries"),
    "messages": ("message", "messages"),
    "reminders": ("reminder", "reminders"),
    "inbox": ("unanswered message", "unanswered messages"),
    "outbox": ("unsent reply", "unsent replies"),
}


async def forget(call: Call) -> Outgoing | str:
    await call.require_manager()
    app, chat_id = call.app, call.chat_id
    if call.incoming.pressed:
        return await _decide(call)
    words = one_line(call.text)
    if len(words) > MAX_LENGTH:
        raise Refused(USAGE)
    await app.memory.files.sync(chat_id)
    try:
        matches = await app.database.read(erasure.find, chat_id, words)
    except ValueError:
        raise Refused(USAGE) from None
    if not matches:
        # People ask again to check an erasure, and the question must not bring the words back to the disk.
        await app.database.write(inbox.erase_text, call.item)
        return "Nothing that I hold for this chat has all those words."
    # The words wait here and not in the button, which would carry them back to the disk afterwards.
    await app.database.write(chats.set_option, chat_id, "forgetting", json.dumps([call.item.id, words]))

    parts = [f"This would erase {_summary(matches)}: the whole of each, not just those words, and for good."]
    for table, (_, plural) in _NOUNS.items():
        if texts := list(matches.rows[table].values()):
            more = [f"and {len(texts) - SHOWN:,} more"] * (len(texts) > SHOWN)
            shown = [f"• {_excerpt(text, words)}" for text in texts[-SHOWN:]]
            parts.append("\n".join([f"{plural.capitalize()}:", *shown, *more]))
    buttons = [[("Erase", f"forget erase {call.item.id}"), ("Keep", f"forget keep {call.item.id}")]]
    return Outgoing(text="\n\n".join(parts), buttons=buttons)


async def _decide(call: Call) -> str:
    asked_in, words = json.loads((await call.chat()).forgetting or "[null, null]")
    if words is None or asked_in != call.number():
        return "That question is closed. Send /forget again to see what is left."
    if not call.pressed("erase"):
        await call.app.database.write(chats.set_option, call.chat_id, "forgetting", None)
        return KEPT
    matches = await _thoroughly(call.app.memory.forget(call.chat_id, words))
    return f"Erased {_summary(matches) or 'what was left'}. {OUT_OF_REACH}"


async def wipe(call: Call) -> Outgoing | str:
    await call.require_manager()
    if call.pressed("erase"):
        await _thoroughly(call.app.memory.wipe(call.chat_id))
        return f"Everything is erased. {OUT_OF_REACH}"
    if call.incoming.pressed:
        return KEPT
    return Outgoing(
        text="Erase this chat's facts, history, messages, documents, reminders, persona and time zone? "
        "That cannot be undone. /export gives you a copy first.",
        buttons=[[("Erase everything", "wipe erase"), ("Keep", "wipe keep")]],
    )


async def _thoroughly(erasing: Awaitable[T]) -> T:
    try:
        return await erasing
    except ScrubFailed:
        raise Refused(
            "It is gone from my memory, but I could not yet clear its traces from the disk, which may be "
            "full or busy. I will keep trying; please tell this bot's admin."
        ) from None
    except OSError:
        raise Refused(
            "I could not finish erasing, because I cannot change this chat's files. "
            "Please tell this bot's admin, and then ask me again."
        ) from None


def _summary(matches: erasure.Matches) -> str:
    parts = [counted(len(found), *_NOUNS[table]) for table, found in matches.rows.items() if found]
    return ", ".join(parts + ["the persona"] * matches.persona)


def _excerpt(text: str, words: str) -> str:
    text = one_line(text)
    start = max(text.lower().find(words.lower().split()[0]) - 40, 0) if len(text) > 110 else 0
    return "…" * (start > 0) + shorten(text[start:], 110)
