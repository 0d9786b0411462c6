"""From arrival to answer: take messages in, and give each chat's queue to a turn or a command in order."""

import asyncio
import time
from contextlib import nullcontext

import structlog

from bot import commands
from bot.app import App
from bot.mail import inbox, intake, outbox, upgrades
from bot.mail.channel import Channel
from bot.mail.inbox import Incoming, Pending
from bot.mail.lanes import Lanes
from bot.mail.outbox import Outgoing
from bot.turn import Turn, apply_edit
from catalog import CHAT, CROWD
from memory import Db, Scope

log = structlog.get_logger()

CRASH_LIMIT = 6
"""An exception counts 2. A restart in mid-turn counts 1, since it is seldom the message's fault."""
SUSPECT_AT = 2
CROWD_SIZE = 30
"""With more chats than this waiting, the replies use up Telegram's rate, and few previews could be shown."""
MEMORY_DELAY = 0.05
"""Jobs are woken this much later than replies, so that they do not compete for the processor."""
SET_ASIDE = (
    "Something in this message makes me fail each time I try to answer, so I have set it aside. "
    "Try other words, and tell this bot's admin if it happens again."
)


class Conversations:
    def __init__(self, app: App, channel: Channel) -> None:
        self._app = app
        self._channel = channel
        self._arrived = asyncio.Event()
        self.lanes = Lanes(app.database, inbox.arrivals, self._serve, self._arrived)
        self._answering: dict[Scope, tuple[Turn, Pending]] = {}
        self._upgraded: set[int] = set()
        self._left_over = 0
        self._suspects = asyncio.Lock()

    async def start(self) -> None:
        """Call before `receive`, to tell what an earlier process left from what is new."""
        self._left_over = await self._app.database.read(inbox.newest_id)

    async def receive(self, arrivals: list[Incoming]) -> None:
        """When this returns they are on disk, and the sender may be told that they arrived."""
        await self._app.database.write(intake.admit, self._app.settings, arrivals)
        self._app.outgoing.set()
        self._arrived.set()
        for incoming in arrivals:
            if incoming.command == "stop":
                await self._heed_stop(incoming.scope)
            elif incoming.command in ("new", "incognito"):
                self._wake_memory()

    async def move(self, old_id: int, new_id: int) -> None:
        """A group has become a supergroup. A reply under way starts again there."""
        self._upgraded.add(old_id)
        self.lanes.cancel(Scope(chat_id=old_id))
        await self._app.database.write(upgrades.prepare, self._app.settings, old_id, new_id)
        await self._app.memory.move(old_id, new_id)
        self.lanes.rescan()

    async def _serve(self, scope: Scope) -> bool:
        database = self._app.database
        if not self._channel.serves(scope.chat_id) or scope.chat_id in self._upgraded:
            return False
        if not (waiting := await database.read(inbox.waiting, scope)):
            return False
        first, (batch, pause) = waiting[0], _batch(waiting)
        if pause > 0:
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
            if first.incoming.takes_turn:
                await app.chain.ready()
            await app.database.write(inbox.count_crash, first, 1)
        try:
            if first.incoming.edited:
                await app.database.write(apply_edit, first)
            elif first.incoming.takes_turn:
                await self._take_turn(batch)
            else:
                await commands.run(app, self._channel, first)
        except Exception:
            log.exception("message.crashed", chat_id=first.scope.chat_id)
            await app.database.write(inbox.count_crash, first, 2)

    async def _take_turn(self, batch: list[Pending]) -> None:
        policy = CROWD if self.lanes.running > CROWD_SIZE else CHAT
        scope, turn = batch[0].scope, Turn(self._app, self._channel, batch, policy)
        self._answering[scope] = turn, batch[0]
        try:
            await self._heed_stop(scope)
            await turn.take()
        finally:
            del self._answering[scope]

    async def _heed_stop(self, scope: Scope) -> None:
        if scope in self._answering:
            turn, first = self._answering[scope]
            if await self._app.database.read(inbox.is_stopped, first):
                turn.stop()

    def _wake_memory(self) -> None:
        asyncio.get_running_loop().call_later(MEMORY_DELAY, self._app.memory.wake)


def _batch(waiting: list[Pending]) -> tuple[list[Pending], float]:
    """What one person said in a row makes one turn. After a failure each message goes alone.

    Also gives the seconds for which more of a paste, an album or a batch of forwards may come.
    """
    first, batch = waiting[0], waiting[:1]
    if not first.incoming.is_talk or first.crashes >= SUSPECT_AT:
        return batch, 0
    for item in waiting[1:]:
        alike = (item.session_id, item.incoming.stopped) == (first.session_id, first.incoming.stopped)
        own = item.incoming.user_id == first.incoming.user_id
        if own and alike and item.incoming.is_talk:
            batch.append(item)
        elif own or not batch[-1].incoming.gather_until:  # Nobody else can cut a paste in two.
            return batch, 0
    return batch, 0 if first.incoming.stopped else batch[-1].incoming.gather_until - time.time()


def _set_aside(db: Db, item: Pending) -> None:
    inbox.set_aside(db, item)
    notice = Outgoing(text=SET_ASIDE, reply_to=item.incoming.message_id, replaces=item.preview_id)
    outbox.add(db, item.scope, notice)
