"""/timezone, /persona and /reminders"""

import asyncio
import time

from bot import reminders as stored
from bot.clock.zones import find_zone
from bot.commands.call import Call, paged
from bot.mail.channel import Refused
from bot.mail.outbox import Outgoing
from memory import Db, chats, history
from memory.text import moment, shorten, zone_name

PERSONA_LENGTH = 4000
_RESETS = ("reset", "default", "off", "none", "clear")


async def timezone(call: Call) -> str:
    if not call.text:
        zone = await call.zone()
        return (
            f"This chat's time zone is {zone_name(zone)}, where it is {moment(time.time(), zone)}.\n"
            "To change it, name a city or a zone: /timezone Hanoi"
        )
    await call.require_manager()
    try:
        name = None if call.text.lower() in _RESETS else (await asyncio.to_thread(find_zone, call.text)).key
    except ValueError as error:
        raise Refused(str(error)) from None

    def save(db: Db) -> bool:
        chats.set_option(db, call.chat_id, "timezone", name)
        history.rewrite_files(db, call.chat_id)
        return bool(stored.of_chat(db, call.chat_id))

    has_reminders = await call.app.database.write(save)
    await call.app.memory.files.sync(call.chat_id)
    zone = await call.zone()
    unchanged = " The reminders already set keep their own zone; see /reminders." * has_reminders
    return f"The time zone is now {zone_name(zone)}, where it is {moment(time.time(), zone)}.{unchanged}"


async def persona(call: Call) -> str:
    if not call.text:
        own, default = (await call.chat()).persona, call.app.settings.persona
        now = f"My instructions here{'' if own else ' (the default)'}:\n\n{own or default}"
        if not own and not default:
            now = "I have no special instructions here."
        return f"{now}\n\nTo set them: /persona Answer in short, plain French.\nTo undo that: /persona reset"
    await call.require_manager()
    if len(call.text) > PERSONA_LENGTH:
        raise Refused(f"Instructions can have {PERSONA_LENGTH:,} characters. Please shorten them.")
    text = None if call.text.lower() in _RESETS else call.text
    await call.app.database.write(chats.set_option, call.chat_id, "persona", text)
    return "I will follow that in this chat." if text else "This chat is back to my default instructions."


async def reminders(call: Call) -> Outgoing | str:
    database, lead = call.app.database, ""
    waiting = await database.read(stored.of_chat, call.chat_id)
    if call.pressed("cancel"):
        lead = "That reminder is gone already.\n\n"
        if chosen := next((reminder for reminder in waiting if reminder.id == call.number()), None):
            if chosen.user_id != call.incoming.user_id:
                await call.require_manager()
            await database.write(stored.cancel, chosen)
            waiting.remove(chosen)
            lead = f"Cancelled: {chosen.text}\n\n"
    elif call.text and call.number(0) is None:
        lead = "Nothing was changed. To cancel a reminder, press its button.\n\n"
    if not waiting:
        return f"{lead}No reminders are set. Ask in your own words: “remind me on Friday at 9 to call Mai”."
    lines = [f"{number}. {reminder.text} – {reminder.when}" for number, reminder in enumerate(waiting, 1)]
    page = paged(lines, None if lead else call.number(), "reminders", size=8)
    cancels = [
        [(f"Cancel {index + 1}. {shorten(waiting[index].text, 24)}", f"reminders cancel {waiting[index].id}")]
        for index in page.indexes
    ]
    return Outgoing(text=lead + page.text, buttons=[*cancels, page.buttons])
