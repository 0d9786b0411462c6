"""The running bot's look at itself: old incidents, the catalog's notices, and the command line's wishes."""

import asyncio
import json
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import structlog

from bot import access
from bot.ops.report import RESTING, RETRY
from bot.settings import Settings
from catalog import NoModelAnswered
from memory import Db, chats, state

if TYPE_CHECKING:
    from bot.app import App

log = structlog.get_logger()

TICK_SECONDS = 1
_NOTICE = "notice:"


async def keep_in_touch(app: "App") -> None:
    """Publish the resting models, and carry out `remembot status --retry`. Runs until cancelled."""
    published: dict[str, float] | None = None
    while True:
        if await app.database.read(state.get, RETRY) is not None:
            await app.memory.retry_stuck()
            await app.database.write(state.remove, RETRY)
        ends = {name: time.time() + left for name, left in app.chain.resting().items()}
        # Two clocks go into each end, so it wobbles; an idle bot must not write for that.
        if (
            published is None
            or ends.keys() != published.keys()
            or any(abs(end - published[name]) > 1 for name, end in ends.items())
        ):
            await app.database.write(state.put, RESTING, json.dumps(published := ends))
        await asyncio.sleep(TICK_SECONDS)


def pass_on_notices(db: Db, settings: Settings, notices: list[str]) -> None:
    """Each reaches the admins once, across restarts. While there is no admin, it waits for one."""
    told = state.starting_with(db, _NOTICE)
    for gone in told.keys() - notices:
        state.remove(db, _NOTICE + gone)
    if (new := [notice for notice in notices if notice not in told]) and access.admins(db, settings):
        access.tell_admins(db, settings, "\n".join(f"ℹ️ {notice}" for notice in new))
        for notice in new:
            state.put(db, _NOTICE + notice, "")


async def review_incidents(app: "App", incidents: set[str]) -> None:
    """Look again at what ordinary work may never touch: a spare gateway, a replaced model, a quiet chat."""
    for incident in sorted(incidents & app.incidents):
        kind, _, name = incident.partition(":")
        try:
            if kind in ("gateway", "model"):
                await _review_model(app, incident, name)
            elif kind in ("files", "unreadable"):
                await _review_files(app, incident, int(name))
        except Exception:
            log.exception("incident.review_failed", incident=incident)


async def _review_files(app: "App", incident: str, chat_id: int) -> None:
    if await app.database.read(chats.find, chat_id) is None:
        await app.recovered(incident, f"Chat {chat_id} is gone, and the trouble with its files too.")
    else:
        await app.memory.files.sync(chat_id)


async def _review_model(app: "App", incident: str, name: str) -> None:
    """An answer to the probe ends the incident, as any good attempt does."""
    catalog = app.catalog
    entries = [e for e in catalog.entries.values() if name in (e.gateway, e.target) and catalog.usable(e)]
    if not entries:
        await app.recovered(incident, f"{name} is no longer in use.")
    elif talkers := [entry for entry in entries if entry.kind == "chat"]:
        route = sorted(talkers, key=lambda entry: entry.output_price or 0)[:2]
        with suppress(NoModelAnswered):
            await app.chain.probe(route)
