"""/model"""

import hashlib

from bot.app import DEFAULT_MODEL
from bot.commands.call import Call
from bot.mail.channel import Refused
from bot.mail.outbox import Button, Outgoing
from catalog import Entry
from memory import chats, state
from memory.text import shorten

TIERS = {"economy": "$", "standard": "$$", "premium": "$$$"}


async def model(call: Call) -> Outgoing | str:
    database, words = call.app.database, call.text.split()
    if not words:
        return await _menu(call)
    if call.verb == "default" and len(words) > 1:
        if not await call.is_admin():
            raise Refused("Only this bot's admins can change the default. /model <id> changes this chat's.")
        if words[1].lower() == "reset":
            await database.write(state.remove, DEFAULT_MODEL)
            return f"The default is back to the one in the settings, {call.app.catalog.default.label}."
        entry = _find(call, " ".join(words[1:]))
        await database.write(state.put, DEFAULT_MODEL, entry.id)
        return f"{entry.label} is now the default, for every chat that has not chosen its own model."

    await call.require_manager()
    if call.verb in ("default", "reset"):
        await database.write(chats.set_option, call.chat_id, "model", None)
        return f"This chat follows the default model, now {(await database.read(call.app.default_model)).label}."
    entry = _find(call, " ".join(words))
    if entry.tier == "premium" and not await _may_pick_premium(call):
        raise Refused(f"{entry.label} is a premium model, which only this bot's admins can pick.")
    await database.write(chats.set_option, call.chat_id, "model", entry.id)
    return f"This chat now uses {entry.label}."


async def _menu(call: Call) -> Outgoing:
    current = await call.app.database.read(call.app.model_of, await call.chat())
    lock = "" if await _may_pick_premium(call) else " (admins only)"
    lines = [f"This chat uses {current.label}."]
    rows: list[list[Button]] = []
    for tier, sign in TIERS.items():
        if entries := [entry for entry in call.app.catalog.choices() if entry.tier == tier]:
            lines.append(f"\n{sign} {tier.capitalize()}{lock * (tier == 'premium')}")
            lines += [" – ".join(filter(None, [entry.id, entry.description])) for entry in entries]
            buttons = [(f"{'✓ ' * (e.id == current.id)}{e.label} {sign}", f"model {_handle(e)}") for e in entries]
            rows += [buttons[start : start + 2] for start in range(0, len(buttons), 2)]
    lines.append("\nPress one, or send /model <id>. /model reset returns to the default.")
    return Outgoing(text="\n".join(lines), buttons=rows)


def _handle(entry: Entry) -> str:
    """The id, or its digest if the id would not fit in a button."""
    return entry.id if len(entry.id.encode()) <= 56 else hashlib.sha256(entry.id.encode()).hexdigest()[:16]


def _find(call: Call, name: str) -> Entry:
    catalog = call.app.catalog
    for entry in catalog.entries.values():
        names = (entry.id.lower(), entry.label.lower(), _handle(entry))
        if name.lower() in names and not entry.hidden and entry.kind == "chat":
            if catalog.usable(entry):
                return entry
            gateway = catalog.gateways[entry.gateway]
            why = "is retired" if gateway.is_set_up else f"needs {gateway.key_variable}, which is not set"
            raise Refused(f"{entry.label} {why}. Nothing was changed; /model lists the choices.")
    raise Refused(
        f"There is no model “{shorten(name, 60)}”. Nothing was changed; /model lists the choices, "
        "and /model reset returns to the default."
    )


async def _may_pick_premium(call: Call) -> bool:
    return call.app.settings.premium_for_all or await call.is_admin()
