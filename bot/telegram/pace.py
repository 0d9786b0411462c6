"""Keeps the whole bot within Telegram's rates, with final messages ahead of previews."""

import asyncio
import time
from collections import deque
from dataclasses import dataclass, field

# (calls, seconds). The chats' windows are a second longer than Telegram's, since calls take
# unequal times to get there.
OVERALL = (30, 1)
GROUP = (20, 61)
ACTIONS = ((20, 6), (40, 31))
# Previews stop at these counts, which leaves the rest to final messages.
OVERALL_FOR_PREVIEWS = (20, 1)
GROUP_FOR_PREVIEWS = (14, 61)
# A chat takes one message a second, after a burst of this many.
BURST = 7
# A group's few previews are spread out, so that a long reply does not freeze after its first seconds.
GROUP_PREVIEW_BURST = 4
GROUP_PREVIEW_SECONDS = 3
IDLE_SECONDS = 61


def _wait(times: deque[float], limit: tuple[int, int], now: float) -> float:
    calls, seconds = limit
    return times[-calls] + seconds - now if len(times) >= calls else 0


@dataclass
class _Chat:
    """Times are on the scaled clock. A `due` time is when the calls made so far are paid off."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    waiting: int = 0
    held_until: float = 0
    due: float = 0
    previews_due: float = 0
    last_used: float = 0
    messages: deque[float] = field(default_factory=lambda: deque(maxlen=GROUP[0]))
    actions: deque[float] = field(default_factory=lambda: deque(maxlen=ACTIONS[-1][0]))

    def count_message(self, now: float) -> None:
        self.messages.append(now)
        self.due, self.last_used = max(self.due, now) + 1, now


class Pace:
    """`scale` multiplies every rate, and 0 lifts them. Holds apply at any scale."""

    def __init__(self, scale: float = 1) -> None:
        self._lifted = not scale
        self._scale = scale or 1
        self._chats: dict[int, _Chat] = {}
        self._calls: deque[float] = deque(maxlen=OVERALL[0])
        self._queues = asyncio.Lock(), asyncio.Lock()
        self._turn = asyncio.Lock()
        self._swept = self._now()

    async def message(self, chat_id: int, *, from_model: bool = False) -> None:
        """Waits until a final send or edit may go. Yields only if it must wait.

        Models' replies and the bot's own words queue apart and take turns, so a crowd of one does not hold up
        the other.
        """
        chat = self._chat(chat_id)
        chat.waiting += 1
        try:
            async with chat.turn:
                while not await self._take(chat, chat_id, from_model):
                    wait = self._chat_wait(chat, chat_id)
                    await asyncio.sleep(wait / self._scale)
        finally:
            chat.waiting -= 1

    def preview(self, chat_id: int) -> bool:
        """Takes a slot for a preview, if one is free now.

        In a private chat that means a draft or a typing action; in a group, also an edit.
        """
        chat, now = self._chat(chat_id), self._now()
        if chat.waiting or chat.held_until > now:
            return False
        if self._lifted:
            return True
        waits = [_wait(self._calls, OVERALL_FOR_PREVIEWS, now)]
        waits += [_wait(chat.actions, limit, now) for limit in ACTIONS]
        if chat_id < 0:
            waits += [
                _wait(chat.messages, GROUP_FOR_PREVIEWS, now),
                chat.due - (GROUP_PREVIEW_BURST - 1) - now,
                chat.previews_due - (GROUP_PREVIEW_BURST - 1) * GROUP_PREVIEW_SECONDS - now,
            ]
        if any(queue.locked() for queue in self._queues) or max(waits) > 0:
            return False
        if chat_id < 0:
            chat.count_message(now)
            chat.previews_due = max(chat.previews_due, now) + GROUP_PREVIEW_SECONDS
        chat.actions.append(now)
        self._calls.append(now)
        return True

    def hold(self, chat_id: int, seconds: float) -> None:
        """Records a 429: nothing goes to this chat for `seconds`."""
        chat = self._chat(chat_id)
        chat.held_until = max(chat.held_until, self._now() + seconds * self._scale)

    async def _take(self, chat: _Chat, chat_id: int, from_model: bool) -> bool:
        """Only a chat that is free to send queues for the overall rate, so it holds up no other."""
        if self._chat_wait(chat, chat_id) > 0:
            return False
        if self._lifted:
            return True
        async with self._queues[from_model], self._turn:
            if (wait := _wait(self._calls, OVERALL, self._now())) > 0:
                await asyncio.sleep(wait / self._scale)
            if chat.held_until > (now := self._now()):
                return False
            self._calls.append(now)
            chat.count_message(now)
            return True

    def _chat_wait(self, chat: _Chat, chat_id: int) -> float:
        now = self._now()
        group = _wait(chat.messages, GROUP, now) if chat_id < 0 else 0
        return max(chat.held_until - now, chat.due - (BURST - 1) - now, group)

    def _chat(self, chat_id: int) -> _Chat:
        now = self._now()
        if now - self._swept > IDLE_SECONDS:
            self._swept = now
            self._chats = {
                key: chat
                for key, chat in self._chats.items()
                if chat.waiting or max(chat.held_until, chat.last_used + IDLE_SECONDS) > now
            }
        chat = self._chats.get(chat_id) or self._chats.setdefault(chat_id, _Chat())
        chat.last_used = now
        return chat

    def _now(self) -> float:
        return time.monotonic() * self._scale
