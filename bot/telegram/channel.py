"""Telegram as the `Channel` of turns and commands."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TypeVar

from telegram import Bot, ChatMember
from telegram.error import BadRequest, Forbidden, TelegramError

from bot.mail.channel import TERMINAL, Preview, Refused
from bot.mail.inbox import Pending
from bot.telegram.client import pause_after
from bot.telegram.pace import Pace
from bot.telegram.streaming import Stream
from memory import Database, Scope

T = TypeVar("T")

TRIES = 4
UPLOAD_BYTES = 50_000_000


class TelegramChannel:
    def __init__(self, bot: Bot, pace: Pace, database: Database) -> None:
        self._bot = bot
        self._pace = pace
        self._database = database

    def serves(self, chat_id: int) -> bool:
        return chat_id != TERMINAL

    def preview(self, item: Pending) -> AbstractAsyncContextManager[Preview]:
        return Stream(self._bot, self._pace, self._database, item).open()

    async def download(self, file_id: str) -> bytes:
        async def fetch() -> bytes:
            return bytes(await (await self._bot.get_file(file_id)).download_as_bytearray())

        return await _retrying(fetch, "Telegram did not give me that file. Send it again, at 20 MB or less.")

    async def send_file(self, scope: Scope, path: Path) -> None:
        if (await asyncio.to_thread(path.stat)).st_size > UPLOAD_BYTES:
            raise Refused(
                "That is more than the 50 MB that Telegram lets me send. "
                f"Ask this bot's admin to run `remembot export --chat {scope.chat_id}`."
            )
        content = await asyncio.to_thread(path.read_bytes)

        async def upload() -> None:
            await self._pace.message(scope.chat_id)
            thread = scope.topic_id or None
            await self._bot.send_document(scope.chat_id, content, filename=path.name, message_thread_id=thread)

        await _retrying(upload, "Telegram did not take the file. Please try again in a while.")

    async def manages(self, chat_id: int, user_id: int) -> bool:
        if user_id < 0:
            return user_id == chat_id  # An anonymous administrator speaks as the group; a channel does not.
        member = await _retrying(
            lambda: self._bot.get_chat_member(chat_id, user_id, read_timeout=3),
            "I could not check that you are an administrator here. Try again, or make me one too.",
        )
        return member.status in (ChatMember.OWNER, ChatMember.ADMINISTRATOR)


async def _retrying(call: Callable[[], Awaitable[T]], refusal: str) -> T:
    for failures in range(1, TRIES + 1):
        try:
            return await call()
        except (BadRequest, Forbidden):
            break
        except TelegramError as error:
            if failures == TRIES or (pause := pause_after(error, failures)) > 60:
                break
            await asyncio.sleep(pause)
    raise Refused(refusal)
