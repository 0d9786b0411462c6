"""Delivering the outbox, piece by piece, through whatever Telegram or the network does."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

import structlog
from telegram import Bot, InlineKeyboardButton, InlineKeyboardMarkup, LinkPreviewOptions, ReplyParameters
from telegram.error import BadRequest, ChatMigrated, Forbidden, RetryAfter, TelegramError, TimedOut

from bot.mail import outbox
from bot.mail.channel import TERMINAL
from bot.mail.outbox import Outgoing, Parcel
from bot.telegram.client import pause_after
from bot.telegram.pace import Pace
from bot.telegram.render import plain, render
from bot.telegram.request import Dropped
from bot.telegram.split import Piece
from memory import Database, Scope

log = structlog.get_logger()

# A preview would have Telegram fetch a model's link, and whatever the model put in it, unclicked.
NO_PREVIEW = LinkPreviewOptions(is_disabled=True)
INLINE_LENGTH = 1500
"""Longer text is rendered in a thread."""
SEND_SECONDS = 30
DOUBT_LIMIT = 6
"""When an unconfirmed piece is sent no more, and `UNCONFIRMED` goes in its place. A request that got no
response has most likely arrived, and counts 3; one whose connection broke most likely has not, and counts 1.
"""
UNCONFIRMED = "Telegram did not confirm my last message. If it is missing, send /retry or your command again."


@dataclass(frozen=True, kw_only=True)
class Post:
    """One call that shows a piece."""

    scope: Scope
    piece: Piece
    replaces: int | None = None
    reply_to: int | None = None
    keyboard: InlineKeyboardMarkup | None = None

    async def send(self, bot: Bot, read_timeout: float | None = None) -> int:
        """Returns the message's id."""
        shared: dict[str, Any] = {
            "chat_id": self.scope.chat_id,
            "text": self.piece.text,
            "api_kwargs": {"entities": self.piece.entities} if self.piece.entities else None,
            "link_preview_options": NO_PREVIEW,
            "reply_markup": self.keyboard,
            "read_timeout": read_timeout or SEND_SECONDS,
        }
        if self.replaces is None:
            reply = ReplyParameters(self.reply_to, allow_sending_without_reply=True) if self.reply_to else None
            sent = await bot.send_message(
                message_thread_id=self.scope.topic_id or None, reply_parameters=reply, **shared
            )
            return sent.message_id
        try:
            await bot.edit_message_text(message_id=self.replaces, **shared)
        except BadRequest as error:
            if "not modified" not in error.message:
                raise
        return self.replaces

    def plainer(self, refusal: str) -> list["Post"]:
        """The same words, without what Telegram may have refused. Empty if there is nothing left to drop."""
        if "thread" in refusal or "topic" in refusal:
            return [replace(self, scope=Scope(chat_id=self.scope.chat_id), reply_to=None)] * bool(self.scope.topic_id)
        if self.piece.entities and "edit" not in refusal:
            links = "".join(f"\n{entity['url']}" for entity in self.piece.entities if "url" in entity)
            first, *more = plain(self.piece.text + links)
            return [replace(self, piece=first), *(Post(scope=self.scope, piece=piece) for piece in more)]
        if self.replaces or self.reply_to:
            return [replace(self, replaces=None, reply_to=None)]
        return [replace(self, keyboard=None)] if self.keyboard else []


async def pieces(outgoing: Outgoing) -> list[Piece]:
    if len(outgoing.text) > INLINE_LENGTH:
        return await asyncio.to_thread(_pieces, outgoing)
    return _pieces(outgoing)


def _pieces(outgoing: Outgoing) -> list[Piece]:
    body = (render if outgoing.markdown else plain)(outgoing.text)
    if body and outgoing.note and len(plain(joined := f"{body[-1].text}\n\n{outgoing.note}")) == 1:
        return [*body[:-1], replace(body[-1], text=joined)]
    return body + plain(outgoing.note)


class Sender:
    def __init__(self, bot: Bot, pace: Pace, database: Database, move: Callable[[int, int], Awaitable[None]]) -> None:
        self._bot = bot
        self._pace = pace
        self._database = database
        self._move = move

    async def serve(self, chat_id: int) -> bool:
        """Deliver the chat's oldest parcel, starting at its first unsent piece."""
        database = self._database
        if chat_id == TERMINAL or (parcel := await database.read(outbox.first, chat_id)) is None:
            return False
        posts = _posts(parcel, await pieces(parcel.outgoing))
        try:
            for post in posts[parcel.pieces_sent :]:
                await self._deliver(post, parcel)
                parcel = replace(parcel, pieces_sent=parcel.pieces_sent + 1, doubt=0)
                if post is not posts[-1] and not await database.write(outbox.record_progress, parcel):
                    break
        except ChatMigrated as migrated:
            await self._move(chat_id, migrated.new_chat_id)
        except Forbidden:
            log.info("send.forbidden", chat_id=chat_id)
            await database.write(outbox.remove_all, chat_id)
        else:
            await database.write(outbox.remove, parcel)
        return True

    async def _deliver(self, first: Post, parcel: Parcel) -> None:
        chat_id, doubt, failures, posts = parcel.scope.chat_id, parcel.doubt, 0, [first]
        while posts and doubt < 2 * DOUBT_LIMIT:
            if doubt >= DOUBT_LIMIT:
                posts = [Post(scope=posts[0].scope, piece=plain(UNCONFIRMED)[0])]
            post = posts[0]
            await self._pace.message(chat_id, from_model=parcel.outgoing.markdown)
            try:
                await post.send(self._bot)
                if not (posts := posts[1:]):
                    return
            except (ChatMigrated, Forbidden):
                raise
            except RetryAfter as error:
                log.info("send.flood_wait", chat_id=chat_id)
                self._pace.hold(chat_id, pause_after(error, 0))
            except BadRequest as error:
                log.warning("send.refused", chat_id=chat_id)
                posts[:1] = post.plainer(error.message.lower())
            except TelegramError as error:
                log.warning("send.failed", chat_id=chat_id, cause=type(error).__name__)
                if isinstance(error, TimedOut | Dropped) and not post.replaces and await self._is_reachable():
                    doubt += 3 if isinstance(error, TimedOut) else 1
                    await self._database.write(outbox.record_progress, replace(parcel, doubt=doubt))
                await asyncio.sleep(pause_after(error, failures := failures + 1))
        log.error("send.given_up", chat_id=chat_id, cause="unconfirmed" if posts else "refused")

    async def _is_reachable(self) -> bool:
        """In an outage nothing arrives, so failures during one raise no doubt. Returns when it is over."""
        failures = 0
        while True:
            try:
                await self._bot.get_me(read_timeout=10)
            except TelegramError as error:
                await asyncio.sleep(pause_after(error, failures := failures + 1))
            else:
                return failures < 2


def _posts(parcel: Parcel, parts: list[Piece]) -> list[Post]:
    outgoing = parcel.outgoing
    rows = [[InlineKeyboardButton(label, callback_data=data) for label, data in row] for row in outgoing.buttons if row]
    posts = [Post(scope=parcel.scope, piece=piece) for piece in parts]
    if posts:
        posts[0] = replace(posts[0], replaces=outgoing.replaces, reply_to=outgoing.reply_to)
        posts[-1] = replace(posts[-1], keyboard=InlineKeyboardMarkup(rows) if rows else None)
    return posts
