"""Getting updates, by long polling or by webhook. Telegram hears of an arrival only after `take` returns."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import urlsplit

import structlog
from aiohttp import web
from telegram import Bot
from telegram.error import BadRequest, Conflict, EndPointNotFound, InvalidToken, TelegramError

from bot.app import App
from bot.serving import serving
from bot.settings import SetupError
from bot.telegram.client import BAD_TOKEN, pause_after
from bot.telegram.updates import WANTED

log = structlog.get_logger()

Take = Callable[[list[dict[str, Any]]], Awaitable[None]]

POLL_SECONDS = 20
STALL_SECONDS = 10
"""How long past its own timeout a poll may hang before its connection is replaced."""
REPORT_AT_FAILURES = 5
WEBHOOK_CHECK_SECONDS = 30
WEBHOOK_BYTES = 1_000_000
SECRET_HEADER = "X-Telegram-Bot-Api-Secret-Token"
CONFLICT = (
    "Another program is taking this bot's messages, by polling or by a webhook. Stop it, or revoke "
    "the token at @BotFather."
)


async def poll(app: App, bot: Bot, take: Take) -> None:
    offset, failures, unhooked = None, 0, False
    while True:
        try:
            unhooked = unhooked or await bot.delete_webhook()
            # Raw, so that one update which the library cannot parse does not block all the others.
            updates = await bot.do_api_request(
                "getUpdates",
                api_kwargs={"offset": offset, "timeout": POLL_SECONDS, "allowed_updates": WANTED},
                read_timeout=POLL_SECONDS + STALL_SECONDS,
            )
        except TelegramError as error:
            await _failed(app, error, failures := failures + 1)
            continue
        await take(updates)
        offset = updates[-1]["update_id"] + 1 if updates else None
        failures = 0
        await _succeeded(app)


async def listen(app: App, bot: Bot, take: Take, url: str) -> None:
    settings = app.settings
    secret = settings.webhook_secret.get_secret_value() if settings.webhook_secret else secrets.token_urlsafe(32)

    async def handle(request: web.BaseRequest) -> web.Response:
        if not secrets.compare_digest(request.headers.get(SECRET_HEADER, "").encode(errors="replace"), secret.encode()):
            return web.Response(status=403)
        try:
            update = await request.json()
        except ValueError:
            return web.Response(status=400)
        await take([update])
        return web.Response()

    # Any path will do, since a reverse proxy may or may not pass its own on.
    server = web.Application(client_max_size=WEBHOOK_BYTES)
    server.router.add_post("/{path:.*}", handle)
    async with serving(server, settings.webhook_host, settings.webhook_port, "REMEMBOT_WEBHOOK_PORT"):
        failures, hooked = 0, False
        while True:
            try:
                # One connection keeps a chat's messages in order.
                hooked = hooked or await bot.set_webhook(
                    url, secret_token=secret, allowed_updates=WANTED, max_connections=1
                )
                info = await bot.get_webhook_info()
                if info.url != url:
                    hooked = False
                    raise Conflict("the webhook was replaced")
            except BadRequest as error:
                raise SetupError(f"Telegram refused REMEMBOT_WEBHOOK_URL: {error.message}.") from None
            except TelegramError as error:
                await _failed(app, error, failures := failures + 1)
                continue
            failures = 0
            failed_at = info.last_error_date.timestamp() if info.last_error_date else 0
            if info.pending_update_count and time.time() - failed_at < 2 * WEBHOOK_CHECK_SECONDS:
                problem = f"Telegram cannot reach {urlsplit(url).netloc}: {info.last_error_message}."
                await app.trouble("intake", f"{problem} Check the reverse proxy and its certificate.")
            else:
                await _succeeded(app)
            await asyncio.sleep(WEBHOOK_CHECK_SECONDS)


async def _failed(app: App, error: TelegramError, failures: int) -> None:
    # The library reports a refused token on a raw call as a missing method.
    revoked = isinstance(error, InvalidToken | EndPointNotFound)
    known = CONFLICT if isinstance(error, Conflict) else BAD_TOKEN if revoked else None
    log.warning("intake.failed", cause=type(error).__name__, failures=failures, text=known)
    if failures >= REPORT_AT_FAILURES:
        await app.trouble("intake", known or "I cannot get messages from Telegram. Check this machine's network.")
    await asyncio.sleep(pause_after(error, failures))


async def _succeeded(app: App) -> None:
    app.heard_at = time.time()
    await app.recovered("intake", "Messages from Telegram are arriving again.")
