"""The bot on Telegram: its parts put together, from start to a clean stop."""

import asyncio
import os
import time
import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any

import structlog
from telegram import Bot, Update
from telegram.error import TelegramError

from bot import access, commands
from bot.app import App
from bot.conversations import Conversations
from bot.mail import outbox
from bot.mail.channel import Refused
from bot.mail.inbox import Incoming
from bot.mail.lanes import Lanes
from bot.telegram import receiving
from bot.telegram.channel import TelegramChannel
from bot.telegram.client import connect, pause_after
from bot.telegram.pace import Pace
from bot.telegram.sending import Sender
from bot.telegram.updates import Migration, Reader

log = structlog.get_logger()

MENU_TRIES = 5
WATCH_SECONDS = 1
FINISH_SECONDS = 6
"""How long a stop waits for replies under way. The rest stay in the database for the next start."""
STALLED = (
    "⚠️ I cannot write to my database ({cause}), so messages are waiting at Telegram, which keeps them "
    "for a day. Free some disk space, or close the program that has the file open."
)

os.environ["PTB_TIMEDELTA"] = "true"


async def run(app: App, stop: asyncio.Event) -> None:
    """Serve Telegram until `stop` is set."""
    warnings.filterwarnings("ignore", "Please use 'Bot.getUpdates'")
    async with asyncio.TaskGroup() as tasks:
        serving = tasks.create_task(_serve(app, stop))
        await stop.wait()
        await asyncio.wait([serving], timeout=FINISH_SECONDS if app.heard_at else 0)
        serving.cancel()


async def _serve(app: App, stop: asyncio.Event) -> None:
    async with connect(app.settings, patient=True) as bot, asyncio.TaskGroup() as tasks:
        await Frontend(app, bot, tasks).serve(stop)


class Frontend:
    def __init__(self, app: App, bot: Bot, tasks: asyncio.TaskGroup) -> None:
        pace = Pace(app.settings.send_rate)
        self._app = app
        self._bot = bot
        self._tasks = tasks
        self._moving = asyncio.Lock()
        self._reader = Reader(bot.bot)
        self._channel = TelegramChannel(bot, pace, app.database)
        self._conversations = Conversations(app, self._channel)
        sender = Sender(bot, pace, app.database, self._move)
        self._deliveries = Lanes(app.database, outbox.arrivals, sender.serve, app.outgoing)

    async def serve(self, stop: asyncio.Event) -> None:
        app, bot, start = self._app, self._bot, self._tasks.create_task
        await self._conversations.start()
        if code := await app.database.write(access.invite, app.settings):
            print(f"Open this link to become the bot's admin. It works once:\n{bot.link}?start={code}", flush=True)
        url = app.settings.webhook_url
        intake = start(receiving.listen(app, bot, self._take, url) if url else receiving.poll(app, bot, self._take))
        app.heard_at = time.time()
        log.info("bot.started", username=bot.username, webhook=bool(url))
        lasting = (
            self._conversations.lanes.run,
            self._deliveries.run,
            self._publish_menu,
            self._watch_storage,
            app.run,
        )
        background = [start(work()) for work in lasting]

        await stop.wait()
        intake.cancel()
        await self._conversations.lanes.idle()
        await self._deliveries.idle()
        for task in background:
            task.cancel()

    async def _take(self, updates: list[dict[str, Any]]) -> None:
        arrivals: list[Incoming] = []
        for data in updates:
            try:
                update = Update.de_json(data, self._bot)
                read = self._reader.read(update)
            except Exception:
                log.exception("update.unreadable")
                continue
            if isinstance(read, Migration):
                await self._conversations.receive(arrivals)
                arrivals = []
                await self._move(read.old_id, read.new_id)
            elif read:
                arrivals.append(await self._with_standing(read))
            if update.callback_query:
                self._tasks.create_task(self._acknowledge(update.callback_query.id))
        if arrivals:
            await self._conversations.receive(arrivals)

    async def _with_standing(self, incoming: Incoming) -> Incoming:
        """/incognito acts on arrival, so who may give it in a group must be known by then."""
        chat_id = incoming.scope.chat_id
        if incoming.command == "incognito" and incoming.in_group:
            with suppress(Refused, TimeoutError):
                if await self._app.database.read(access.is_allowed, self._app.settings, chat_id):
                    async with asyncio.timeout(5):
                        return replace(incoming, manages=await self._channel.manages(chat_id, incoming.user_id))
        return incoming

    async def _acknowledge(self, query_id: str) -> None:
        with suppress(TelegramError):
            await self._bot.answer_callback_query(query_id, read_timeout=3)

    async def _move(self, old_id: int, new_id: int) -> None:
        log.info("chat.moved", old_id=old_id, new_id=new_id)
        async with self._moving:
            await self._conversations.move(old_id, new_id)
        self._deliveries.rescan()

    async def _publish_menu(self) -> None:
        menu = [(name, command.summary) for name, command in commands.COMMANDS.items()]
        for failures in range(1, MENU_TRIES + 1):
            try:
                await self._bot.set_my_commands(menu)
                return
            except TelegramError as error:
                log.warning("menu.not_set", cause=type(error).__name__)
                await asyncio.sleep(pause_after(error, failures))

    async def _watch_storage(self) -> None:
        """The one alert that cannot wait in the outbox."""
        database, told = self._app.database, None
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            if bool(stalled := database.stalled) != bool(told):
                text = "✅ The database is writable again, and I am catching up."
                if told := stalled:
                    text = STALLED.format(cause=stalled)
                for admin in await database.read(access.admins, self._app.settings):
                    with suppress(TelegramError):
                        await self._bot.send_message(admin, text)
