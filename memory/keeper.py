"""The memory as a running whole: jobs, files, embeddings and housekeeping."""

import asyncio
import time
from collections.abc import Collection
from zoneinfo import ZoneInfo

import structlog

from catalog import Chain, Entry
from memory import chats, jobs, moving, search, sessions
from memory.consolidation.worker import Worker
from memory.database import Database
from memory.files.sync import Files
from memory.forgetting import erasure
from memory.forgetting.erasure import Matches
from memory.forgetting.scrubbing import Scrubber, ScrubFailed
from memory.host import Host, Options

log = structlog.get_logger()

SWEEP_SECONDS = 5
EXPIRY_SECONDS = 6 * 3600


class Memory:
    def __init__(
        self, database: Database, chain: Chain, host: Host, options: Options, embedding: Entry | None = None
    ) -> None:
        self.files = Files(database, host, options.zone)
        self.worker = Worker(database, chain, self.files, host, options)
        self.scrubber = Scrubber(database)
        self.embedder: search.Embedder | None = None
        if embedding:
            self.embedder = search.Embedder(
                database, lambda texts, limit: chain.embed(texts, timeout=limit), embedding.id
            )
        self._database = database
        self._chain = chain
        self._host = host
        self._options = options

    async def run(self) -> None:
        """Do the background work until cancelled. Whatever is cut short is done again at the next start."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.worker.run())
            tasks.create_task(self._keep_house())
            if self.embedder:
                tasks.create_task(self.embedder.run())

    def wake(self) -> None:
        self.worker.wake()
        if self.embedder:
            self.embedder.wake()

    async def recall(
        self,
        chat_id: int,
        query: str,
        zone: ZoneInfo,
        *,
        budget: int = search.DEFAULT_BUDGET,
        skip: Collection[tuple[search.Kind, int]] = (),
        between: tuple[float, float] | None = None,
        neighbours: bool = True,
    ) -> str:
        """Dated passages from this chat alone, within `budget` characters; empty if none is relevant."""
        vector = await self.embedder.query(query) if self.embedder else None
        return await self._database.read(
            search.recall,
            *(chat_id, query),
            budget=budget,
            now=time.time(),
            zone=zone,
            skip=skip,
            between=between,
            vector=vector,
            neighbours=neighbours,
        )

    async def forget(self, chat_id: int, words: str) -> Matches:
        """Returns once the words are in no byte that this chat has in the data folder."""
        await self.files.sync(chat_id)
        # First, because after a crash that follows the deletion nobody knows the words any more.
        await self.files.remove_holding(chat_id, search.matcher(words))
        matches = await erasure.forget(self._database, chat_id, words)
        written = await self.files.sync(chat_id)
        await self.scrubber.scrub()
        if not written:
            raise ScrubFailed("the chat's files cannot be written")
        return matches

    async def wipe(self, chat_id: int) -> None:
        await self.files.remove(chat_id)
        await self._database.write(erasure.wipe, chat_id)
        await self.files.remove(chat_id)  # A job may have written them again in between.
        await self.scrubber.scrub()

    async def move(self, old_id: int, new_id: int) -> None:
        """Safe to repeat, and to do in either order with the chat's other notices."""
        if await self._database.read(chats.find, old_id):
            await self.files.sync(old_id)
            await self.files.sync(new_id)
        await self._database.write(moving.move_chat, old_id, new_id)
        await self.files.hand_over(old_id, new_id)
        await self.files.sync(new_id)

    async def retry_stuck(self) -> int:
        """Try every waiting job and parked message now. Returns the number of jobs."""
        await self._database.write(sessions.retry_parked)
        await self._database.write(jobs.make_all_due)
        self._chain.wake()
        self.worker.hurry()
        return (await self._database.read(jobs.backlog)).jobs

    async def _keep_house(self) -> None:
        options, next_expiry = self._options, 0.0
        while True:
            try:
                await self.files.mend()
                if await self._database.read(sessions.idle, time.time() - options.idle_seconds):
                    await self._database.write(sessions.relieve_idle, time.time() - options.idle_seconds)
                    self.wake()
                if options.keep_seconds and time.time() >= next_expiry:
                    next_expiry = time.time() + min(EXPIRY_SECONDS, options.keep_seconds)
                    await erasure.expire(self._database, time.time() - options.keep_seconds)
                await self.scrubber.scrub()
                await self._host.recovered("scrub", "What was erased has now left the disk.")
            except ScrubFailed as failure:
                await self._host.trouble(
                    "scrub",
                    f"Erased text may still be in the database file: {failure}. I keep trying. "
                    "Close other programs that have the file open, and check the free space.",
                )
            except Exception:
                log.exception("housekeeping.failed")
            await asyncio.sleep(min(SWEEP_SECONDS, options.idle_seconds))
