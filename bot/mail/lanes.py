"""Working through a table's rows in order within a chat, and concurrently across chats."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

import structlog

from memory import Database, Db

log = structlog.get_logger()
K = TypeVar("K", bound=Hashable)

CRASH_PAUSE = 2


class Lanes(Generic[K]):
    """Runs one task for each key that has rows.

    `arrivals` lists the ids and keys of the rows after an id. `serve` does one step for a key, and
    returns False when that key has nothing left.
    """

    def __init__(
        self,
        database: Database,
        arrivals: Callable[[Db, int], list[tuple[int, K]]],
        serve: Callable[[K], Awaitable[bool]],
        wanted: asyncio.Event,
    ) -> None:
        self._database = database
        self._arrivals = arrivals
        self._serve = serve
        self._wanted = wanted
        self._rescan = False
        self._tasks: dict[K, asyncio.Task[None]] = {}
        self._open: dict[K, bool] = {}
        """For each running lane, whether rows have arrived since its last step began."""
        self._idle = asyncio.Event()
        """Clear only while someone waits in `idle`."""
        self._idle.set()

    @property
    def running(self) -> int:
        return len(self._tasks)

    def rescan(self) -> None:
        """Look at every row again, after some have changed their key."""
        self._rescan = True
        self._wanted.set()

    def cancel(self, key: K) -> None:
        """Cut a running lane short. Its rows stay until the next `rescan`."""
        if task := self._tasks.pop(key, None):
            task.cancel()
            del self._open[key]

    async def idle(self) -> None:
        """Return once every row that is stored now has been served."""
        self._idle.clear()
        self._wanted.set()
        await self._idle.wait()

    async def run(self) -> None:
        seen = 0
        self._wanted.set()
        async with asyncio.TaskGroup() as tasks:
            while await self._wanted.wait():
                self._wanted.clear()
                after, self._rescan = 0 if self._rescan else seen, False
                for row_id, key in await self._database.read(self._arrivals, after):
                    seen = max(seen, row_id)
                    if key not in self._open:
                        self._tasks[key] = tasks.create_task(self._lane(key))
                    self._open[key] = True
                if not self._open and not self._wanted.is_set():
                    self._idle.set()

    async def _lane(self, key: K) -> None:
        while self._open[key]:
            self._open[key] = False
            try:
                if await self._serve(key):
                    self._open[key] = True
            except Exception:
                log.exception("lane.crashed")
                self._open[key] = True
                await asyncio.sleep(CRASH_PAUSE)
        del self._open[key], self._tasks[key]
        if not self._idle.is_set():
            self._wanted.set()
