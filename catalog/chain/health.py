"""What earlier walks found out about the models."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from catalog.chain.policy import Policy
from catalog.models.entries import Entry
from catalog.wire.failures import OF_GATEWAY, PASSING, REMEDIES, Failure

LONG_REST = 1800
LESSON_LASTS = 3600


class Rest(NamedTuple):
    until: float
    cause: str


def _rest_keys(entry: Entry, policy: Policy) -> set[tuple[str, bool]]:
    return {(entry.gateway, False), (entry.target, False), (entry.target, policy.background)}


class Health:
    def __init__(self) -> None:
        self.refusals: set[tuple[str, str]] = set()
        """Each target with what it does not take: no_forcing or no_tools."""
        self._rests: dict[tuple[str, bool], Rest] = {}  # by name, and whether only jobs must keep it
        self._limits: dict[str, tuple[int, float]] = {}
        self._chatting: Counter[str] = Counter()
        self._chat_ended = asyncio.Event()

    def failed(self, entry: Entry, failure: Failure, policy: Policy) -> None:
        """Rests the model, or its gateway, if the failure would meet the next walk too."""
        kind = failure.kind
        if kind in PASSING or kind in REMEDIES:
            seconds = LONG_REST if kind in OF_GATEWAY or kind == "retired" else failure.retry_after or policy.rest
            name = entry.gateway if kind in OF_GATEWAY else entry.target
            self._rests[name, policy.background and kind == "rate_limited"] = Rest(time.monotonic() + seconds, kind)

    def answered(self, entry: Entry, policy: Policy) -> None:
        for key in _rest_keys(entry, policy):
            self._rests.pop(key, None)

    def rest(self, entry: Entry, policy: Policy) -> Rest | None:
        rests = [self._rests[key] for key in _rest_keys(entry, policy) if key in self._rests]
        return max((rest for rest in rests if rest.until > time.monotonic()), default=None)

    def resting(self) -> dict[str, float]:
        now, rests = time.monotonic(), sorted(self._rests.items(), key=lambda item: item[1])
        return {name: rest.until - now for (name, _), rest in rests if rest.until > now}

    def wake(self) -> None:
        self._rests.clear()

    def limit(self, entry: Entry) -> int:
        """The entry's window, or less if the provider has refused that much."""
        learnt, until = self._limits.get(entry.target, (0, 0))
        return min(entry.window, learnt) if until > time.monotonic() else entry.window

    def learn_limit(self, entry: Entry, tokens: int) -> None:
        # Not for ever: plans change, and one dense text must not narrow everyone's prompts for good.
        self._limits[entry.target] = tokens, time.monotonic() + LESSON_LASTS

    @asynccontextmanager
    async def turn(self, entry: Entry, policy: Policy) -> AsyncIterator[None]:
        """Holds a job back while chat is using the same quota."""
        if policy.background and entry.request_limit:
            with suppress(TimeoutError):
                async with asyncio.timeout(policy.give_way):
                    while self._chatting[entry.target]:
                        self._chat_ended.clear()
                        await self._chat_ended.wait()
        self._chatting[entry.target] += not policy.background
        try:
            yield
        finally:
            self._chatting[entry.target] -= not policy.background
            self._chat_ended.set()
