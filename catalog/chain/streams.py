"""Which replies stream, and what the streams' silence means for the replies that are to arrive whole."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

from catalog.wire.calls import Meter

LOOKOUTS = 2
"""The streams that a model may have however busy the bot is. One alone could stall by chance."""


@dataclass
class _Model:
    streams: list[Meter] = field(default_factory=list)
    whole: set[asyncio.Timeout] = field(default_factory=set)
    heard_at: float = 0
    """The last sign of life in a request that has ended."""
    stalled_at: float = 0


class Streams:
    """Only a stream shows that a model hangs, but it costs litellm many times the CPU of a whole reply."""

    def __init__(self) -> None:
        self._models = defaultdict[str, _Model](_Model)

    def has_room(self, target: str, limit: int) -> bool:
        in_all = sum(len(model.streams) for model in self._models.values())
        return in_all < limit or len(self._models[target].streams) < LOOKOUTS

    @contextmanager
    def stream(self, target: str, meter: Meter) -> Iterator[None]:
        """The model hangs if a second stream times out, and nothing has been heard from it since the first."""
        model, began = self._models[target], time.monotonic()
        model.streams.append(meter)
        try:
            yield
        except TimeoutError:
            # A sign of life early in this stream's wait may have come before the trouble did.
            midway = (max(began, meter.heard_at) + time.monotonic()) / 2
            if model.heard_at < midway:
                others_alive = any(other.heard_at for other in model.streams if other is not meter)
                if model.heard_at < model.stalled_at and not others_alive:
                    while model.whole:
                        model.whole.pop().reschedule(0)
                model.stalled_at = time.monotonic()
            raise
        finally:
            model.streams.remove(meter)
            model.heard_at = max(model.heard_at, meter.heard_at)

    @asynccontextmanager
    async def whole(self, target: str, meter: Meter, *, patient: bool) -> AsyncIterator[None]:
        """Unless `patient`, raises TimeoutError as soon as the streams show that the model hangs."""
        model = self._models[target]
        async with asyncio.timeout(None) as limit:
            if not patient:
                model.whole.add(limit)
            try:
                yield
            finally:
                model.whole.discard(limit)
                model.heard_at = max(model.heard_at, meter.heard_at)
