"""The chat's commands. A button gives a command too, so forged button data meets the same checks."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from bot.app import App
from bot.commands import erasing, model, options, remembering, status, usage, users
from bot.commands.call import Call
from bot.mail import inbox, outbox
from bot.mail.channel import Channel, Refused
from bot.mail.inbox import Pending
from bot.mail.outbox import Outgoing
from memory import Db, sessions
from memory.text import shorten


@dataclass(frozen=True)
class Command:
    summary: str
    handle: Callable[[Call], Awaitable[Outgoing | str]] | None = None
    """None for those that act on the queue or the turn, and are handled there."""
    for_admins: bool = False


async def _start(_call: Call) -> str:
    return (
        "Hello! Write to me, or send a voice note, a photo or a document.\n\n"
        "I remember our conversations, and this bot's admins can read that memory. "
        "/memory shows what I know, /forget erases it, and /incognito keeps a talk off the record. "
        "/help lists the rest."
    )


async def _help(call: Call) -> str:
    admin = await call.is_admin()
    lines = [f"/{name} – {it.summary}" for name, it in COMMANDS.items() if admin or not it.for_admins]
    return "\n".join(lines) + (
        "\n\nAsk for a reminder in your own words. "
        "If you edit a message, I remember the new words; /retry answers the last one again."
    )


COMMANDS = {
    "new": Command("Save this conversation to memory and start afresh"),
    "model": Command("Choose the model", model.model),
    "stop": Command("Stop the reply"),
    "retry": Command("Answer the last message again"),
    "memory": Command("See what I know, and undo my last change", remembering.show_memory),
    "remember": Command("Save a fact: /remember I keep bees", remembering.remember),
    "search": Command("Search past conversations: /search bees", remembering.search),
    "history": Command("Read the summaries of past conversations", remembering.show_history),
    "forget": Command("Erase all that mentions some words: /forget bees", erasing.forget),
    "incognito": Command("Talk without being remembered, or stop doing so"),
    "reminders": Command("List and cancel reminders", options.reminders),
    "timezone": Command("Set the time zone: /timezone Hanoi", options.timezone),
    "persona": Command("Give me standing instructions for this chat", options.persona),
    "usage": Command("See tokens and spending", usage.usage),
    "export": Command("Download everything I hold for this chat", remembering.export),
    "wipe": Command("Erase everything I hold for this chat", erasing.wipe),
    "help": Command("List the commands", _help),
    "start": Command("What this bot is", _start),
    "users": Command("Admins: see who has access, and change it", users.users, for_admins=True),
    "status": Command("Admins: see jobs, failures and spending", status.status, for_admins=True),
}


async def run(app: App, channel: Channel, item: Pending) -> None:
    """Answer one command. It runs again after a crash, so every handler is safe to repeat."""
    incoming = item.incoming
    call = Call(app=app, channel=channel, item=item)
    command = COMMANDS.get(incoming.command or "")
    try:
        if command is None or command.handle is None:
            raise Refused(f"I have no command /{shorten(incoming.command or '', 40)}. /help lists them.")
        if command.for_admins:
            await call.require_admin()
        answer = await command.handle(call)
        reply = Outgoing(text=answer) if isinstance(answer, str) else answer
        reply = replace(reply, replaces=incoming.message_id if incoming.pressed else None)
    except Refused as refusal:
        reply = Outgoing(text=str(refusal))

    def finish(db: Db) -> None:
        if (session := sessions.get(db, item.session_id)) and inbox.close(db, [item]):
            outbox.add_to(db, session, reply)

    await app.database.write(finish)
