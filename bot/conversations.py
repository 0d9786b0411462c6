"""From arrival to answer: take messages in, and give each chat's queue to a turn or a command in order."""

import asyncio
import time
from contextlib import nullcontext
from itertools import takewhile

import structlog

from bot import commands
from bot.app import App
from bot.mail import inbox, outbox
from bot.mail.channel import Channel
from bot.mail.inbox import Incoming, Pending
from bot.mail.intake import Intake
from bot.mail.lanes import Lanes
from bot.mail.outbox import Outgoing
from bot.turn import Turn, apply_edit
from memory import Db, Scope

log = structlog.get_logger()

CRASH_LIMIT = 6
"""An exception counts 2. A restart in mid-turn counts 1, since it is seldom the message's fault."""
SUSPECT_AT = 2
MEMORY_DELAY = 0.05
"""Jobs are woken this much later than replies, so that they do not compete for the processor."""
SET_ASIDE = (
    "Something in this message makes me fail each time I try to answer, so I have set it aside. "
    "Please try other words."
)


class Conversations:
    def __init__(self, app: App, channel: Channel) -> None:
        self._app = app
        self._channel = channel
        self._intake = Intake(app.settings)
        self._arrived = asyncio.Event()
        self.lanes = Lanes(app.database, inbox.arrivals, self._serve, self._arrived)
        self._answering: dict[Scope, Turn] = {}
        self._stops: set[Scope] = set()
        self._left_over = 0
        self._suspects = asyncio.Lock()

    async def start(self) -> None:
        """Call before `receive`, to tell what an earlier process left from what is new."""
        self._left_over = await self._app.database.read(inbox.newest_id)

    async def receive(self, arrivals: list[Incoming]) -> None:
        """When this returns they are on disk, and the sender may be told that they arrived."""
        for scope in await self._app.database.write(self._intake.admit, arrivals, self._answering):
            if turn := self._answering.get(scope):
                turn.stop()
            elif await self._app.database.read(inbox.waiting, scope):
                self._stops.add(scope)
        self._app.outgoing.set()
        self._arrived.set()
        if any(incoming.command in ("new", "incognito") for incoming in arrivals):
            self._wake_memory()

    async def _serve(self, scope: Scope) -> bool:
        database = self._app.database
        waiting = await database.read(inbox.waiting, scope) if self._channel.serves(scope.chat_id) else []
        if not waiting:
            self._stops.discard(scope)
            return False
        first, batch = waiting[0], _batch(waiting)
        if len(batch) == len(waiting) and (pause := batch[-1].incoming.gather_until - time.time()) > 0:
            await asyncio.sleep(min(pause, 0.1))
            return True

        if first.crashes >= CRASH_LIMIT:
            log.error("message.set_aside", chat_id=scope.chat_id)
            await database.write(_set_aside, first)
        else:
            # Suspects go one at a time, so that a message which kills the process takes no other with it.
            async with self._suspects if first.crashes >= SUSPECT_AT else nullcontext():
                await self._handle(batch)
        self._app.outgoing.set()
        self._wake_memory()
        return True

    async def _handle(self, batch: list[Pending]) -> None:
        app, first = self._app, batch[0]
        if first.id <= self._left_over:
            if first.incoming.is_talk:
                await app.chain.ready()
            await app.database.write(inbox.count_crash, first, 1)
        try:
            if first.incoming.edited:
                await app.database.write(apply_edit, first)
            elif first.incoming.command in (None, "retry"):
                await self._take_turn(batch)
            else:
                await commands.run(app, self._channel, first)
        except Exception:
            log.exception("message.crashed", chat_id=first.scope.chat_id)
            await app.database.write(inbox.count_crash, first, 2)

    async def _take_turn(self, batch: list[Pending]) -> None:
        scope = batch[0].scope
        turn = self._answering[scope] = Turn(self._app, self._channel, batch)
        if scope in self._stops:
            self._stops.discard(scope)
            turn.stop()
        try:
            await turn.take()
        finally:
            del self._answering[scope]

    def _wake_memory(self) -> None:
        asyncio.get_running_loop().call_later(MEMORY_DELAY, self._app.memory.wake)


def _batch(waiting: list[Pending]) -> list[Pending]:
    """What one person said in a row makes one turn. After a failure each message goes alone."""
    first = waiting[0]
    if not first.incoming.is_talk or first.crashes >= SUSPECT_AT:
        return [first]

    def belongs(item: Pending) -> bool:
        same = (item.session_id, item.incoming.user_id) == (first.session_id, first.incoming.user_id)
        return same and item.incoming.is_talk

    return list(takewhile(belongs, waiting))


def _set_aside(db: Db, item: Pending) -> None:
    inbox.set_aside(db, item)
    notice = Outgoing(text=SET_ASIDE, reply_to=item.incoming.message_id, replaces=item.preview_id)
    outbox.add(db, item.scope, notice)
