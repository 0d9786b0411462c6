"""/memory, /remember, /search, /history and /export"""

import asyncio
import tempfile
import time
from pathlib import Path

from bot.commands.call import Call, counted, paged
from bot.mail.channel import Refused
from bot.mail.outbox import Outgoing
from memory import Db, Fact, chats, facts, history, jobs, sessions
from memory.secrets import MASK, mask
from memory.text import shorten, stamp
from memory.transfer import export_chat

CHANGE_LINES = 8
SEARCH_BUDGET = 3000


async def show_memory(call: Call) -> Outgoing:
    app, chat_id, lead = call.app, call.chat_id, ""
    await app.memory.files.sync(chat_id)
    if call.pressed("undo"):
        await call.require_manager()
        pinned = await app.database.write(facts.undo, chat_id, call.number() or 0)
        kept = ", except for what you asked me to remember" * bool(pinned)
        lead = "That change was undone already.\n\n" if pinned is None else f"Undone{kept}.\n\n"
        await app.memory.files.sync(chat_id)

    zone = await call.zone()
    known, change, backlog = await app.database.read(
        lambda db: (facts.current(db, chat_id), facts.last_model_change(db, chat_id), jobs.backlog(db, chat_id))
    )
    lines = [f"• {fact.line(zone)}" for fact in reversed(known)]
    page = paged(lines, None if lead else call.number(), "memory")
    empty = "I know no facts yet. I note them after /new or a long pause; /remember saves one now."
    parts = [f"{lead}I know {counted(len(known), 'fact')}:\n{page.text}" if known else lead + empty]
    buttons = [page.buttons]
    if change and page.indexes.start == 0:
        changed = [f"+ {fact.text}" for fact in change.added] + [f"− {fact.text}" for fact in change.retired]
        more = [f"and {len(changed) - CHANGE_LINES} more"] * (len(changed) > CHANGE_LINES)
        shown = [shorten(line, 120) for line in changed[:CHANGE_LINES]]
        parts.append("\n".join([f"My last change, {stamp(change.at, zone)}:", *shown, *more]))
        buttons.append([("Undo that change", f"memory undo {change.revision}")])
    if backlog.jobs:
        parts.append("Still pending: I have not finished noting what we said. Nothing is lost meanwhile.")
    if backlog.parked_messages:
        parked = counted(backlog.parked_messages, "message")
        parts.append(f"I could not summarise {parked}. Nothing is lost: /search still finds the words.")
    return Outgoing(text="\n\n".join(parts), buttons=buttons)


async def remember(call: Call) -> str:
    texts = [line for line in mask(call.text).splitlines() if any(map(str.isalnum, line))]
    if not texts:
        raise Refused("Say what to remember, for example: /remember I am allergic to sesame")
    if [text.strip() for text in texts] == [MASK]:
        raise Refused("That looks like a key or token, and I do not keep those as facts.")
    if max(map(len, texts)) > facts.MAX_LENGTH:
        raise Refused(f"A fact can have {facts.MAX_LENGTH:,} characters. Split it into lines, one fact each.")
    speaker = f"{call.incoming.name} (user {call.incoming.user_id}) says: " * call.incoming.in_group
    new = [Fact(text=speaker + text, at=time.time(), source="user") for text in texts]

    def save(db: Db) -> int:
        if (session := sessions.get(db, call.item.session_id)) and session.incognito:
            raise Refused("Incognito is on, so I save nothing. End it with /incognito first.")
        return facts.pin(db, call.chat_id, new)

    added = await call.app.database.write(save)
    await call.app.memory.files.sync(call.chat_id)
    masked = " I left out what looks like a key or token." * (mask(call.text) != call.text)
    return f"I will remember that.{masked}" if added else "I know that already."


async def search(call: Call) -> str:
    if not call.text:
        raise Refused("Say what to look for, for example: /search dentist last March")
    await call.app.memory.files.sync(call.chat_id)
    found = await call.app.memory.recall(
        call.chat_id, call.text, await call.zone(), budget=SEARCH_BUDGET, neighbours=False
    )
    return found or "I found nothing about that. Other words may find more."


async def show_history(call: Call) -> Outgoing | str:
    chat_id = call.number(0) if call.text else call.chat_id
    if chat_id is None:
        raise Refused("Send /history alone. This bot's admins can add a chat's id, which /users shows.")
    if chat_id != call.chat_id:
        await call.require_admin()
    chat, entries = await call.app.database.read(lambda db: (chats.find(db, chat_id), history.latest(db, chat_id)))
    if chat is None:
        raise Refused(f"I have no chat {chat_id}. /users shows the ids; a group's starts with a minus sign.")
    if not entries:
        return "There is no history yet. A conversation gets its entry after /new or a long pause."
    zone = chat.zone(call.app.settings.timezone)
    lines = await asyncio.to_thread(lambda: [f"{entry.line(zone)}\n" for entry in reversed(entries)])
    page = paged(lines, call.number(1), f"history {chat_id}", size=10)
    return Outgoing(text=f"History of {chat.title or chat_id}, newest first:\n\n{page.text}", buttons=[page.buttons])


async def export(call: Call) -> str:
    await call.require_manager()
    app = call.app
    await app.memory.files.sync(call.chat_id)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"remembot-{call.chat_id}.zip")
        await app.database.read(export_chat, call.chat_id, path, app.settings.timezone)
        await call.channel.send_file(call.item.scope, path)
    return "That is everything I hold for this chat. This bot's admin can import it again."
