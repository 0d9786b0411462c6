"""Showing a reply while it is written: typing, then drafts in private chats and edits in groups."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

from telegram import Bot
from telegram.constants import ChatAction
from telegram.error import RetryAfter, TelegramError, TimedOut

from bot.mail import inbox, outbox
from bot.mail.channel import Preview
from bot.mail.inbox import Pending
from bot.mail.outbox import Outgoing
from bot.telegram.client import pause_after
from bot.telegram.pace import Pace
from bot.telegram.request import Dropped
from bot.telegram.sending import Post, pieces
from memory import Database

GRACE = 0.008
"""A reply that is complete this soon after its first words needs no preview."""
FIRST_TYPING = 0.15
TYPING_EVERY = 4.5
UPDATE_EVERY = 1.0
DRAFT_LIFE = 20
"""Telegram drops a draft after 30 s."""
CALL_SECONDS = 3


class Stream:
    def __init__(self, bot: Bot, pace: Pace, database: Database, item: Pending) -> None:
        self._bot = bot
        self._pace = pace
        self._database = database
        self._item = item
        self._preview = Preview(show=self._show, message_id=item.preview_id)
        self._text = ""
        self._began = asyncio.Event()
        self._calling = False
        self._ended = False

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Preview]:
        task = asyncio.create_task(self._run())
        try:
            yield self._preview
            # A preview that is on its way must land first, or it would linger beside the reply.
            self._ended = True
            if self._calling:
                await task
        finally:
            task.cancel()
            await asyncio.wait([task])

    def _show(self, text: str) -> None:
        self._text = text
        if text.strip():
            self._began.set()

    async def _run(self) -> None:
        wait = FIRST_TYPING
        while not await self._begins_within(wait):
            wait = UPDATE_EVERY
            if self._pace.preview(self._item.scope.chat_id):
                await self._type()
                wait = TYPING_EVERY
        await asyncio.sleep(GRACE)
        shown, shown_at = "", 0.0
        while not self._ended:
            text = self._text
            expiring = not self._item.incoming.in_group and time.monotonic() - shown_at > DRAFT_LIFE
            if (text != shown or expiring) and await self._may_show():
                await self._update(text)
                shown, shown_at = text, time.monotonic()
            if not self._ended:
                await asyncio.sleep(UPDATE_EVERY)

    async def _may_show(self) -> bool:
        """A group's preview becomes the reply, so it must not get ahead of one that is still undelivered."""
        chat_id = self._item.scope.chat_id
        opens = self._item.incoming.in_group and not self._preview.message_id
        if opens and await self._database.read(outbox.first, chat_id) is not None:
            return False
        return self._pace.preview(chat_id)

    async def _begins_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._began.wait()
        return self._began.is_set()

    async def _type(self) -> None:
        scope = self._item.scope
        with self._tolerating():
            await self._bot.send_chat_action(scope.chat_id, ChatAction.TYPING, scope.topic_id or None, read_timeout=1)

    async def _update(self, text: str) -> None:
        """Past one message's length, the preview shows the newest piece."""
        item, scope = self._item, self._item.scope
        if not (parts := await pieces(Outgoing(text=text, markdown=True))):
            return
        self._calling = True
        with self._tolerating():
            if item.incoming.in_group:
                await self._edit(
                    Post(
                        scope=scope,
                        piece=parts[-1],
                        replaces=self._preview.message_id,
                        reply_to=item.incoming.message_id,
                    )
                )
            else:
                await self._bot.send_message_draft(
                    scope.chat_id,
                    item.id,
                    parts[-1].text,
                    message_thread_id=scope.topic_id or None,
                    api_kwargs={"can_stop": True, "entities": parts[-1].entities},
                    read_timeout=CALL_SECONDS,
                )
        self._calling = False

    async def _edit(self, post: Post) -> None:
        if post.replaces:
            await post.send(self._bot, CALL_SECONDS)
            return
        try:
            self._preview.message_id = await post.send(self._bot)
        except (TimedOut, Dropped):
            self._ended = True  # It may have arrived, and another try would add a second stray preview.
        else:
            await self._database.write(inbox.note_preview, self._item, self._preview.message_id)

    @contextmanager
    def _tolerating(self) -> Iterator[None]:
        """A preview that fails is dropped; the reply itself has its own retries."""
        try:
            yield
        except RetryAfter as error:
            self._pace.hold(self._item.scope.chat_id, pause_after(error, 0))
        except TelegramError:
            pass
