"""Running jobs: a few chats at a time, each chat's in order, for as long as it takes."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

import structlog

from catalog import Chain, NoModelAnswered
from memory import jobs
from memory.consolidation import piece, save_memory, tidy
from memory.consolidation.piece import Piece
from memory.database import Database
from memory.files.sync import Files
from memory.host import Host, Options
from memory.jobs import Job

log = structlog.get_logger()

AT_ONCE = 4
LONGEST_PAUSE = 900
BUDGET_PAUSE = 300
MOST_DOUBLINGS = 4
ALERT_AT_FAILURES = 3
PARK_PIECE_AT = 5
PARK_ALL_AT = 7
"""Counted in walks in a row that every model answered wrongly. From the second, each halves the piece."""


class Worker:
    def __init__(self, database: Database, chain: Chain, files: Files, host: Host, options: Options) -> None:
        self._database = database
        self._chain = chain
        self._files = files
        self._host = host
        self._options = options
        self._running: set[int] = set()
        self._wanted = asyncio.Event()
        self._hold_until = 0.0

    def wake(self) -> None:
        self._wanted.set()

    def hurry(self) -> None:
        self._hold_until = 0
        self.wake()

    async def run(self, *, until_idle: bool = False) -> None:
        """Work until cancelled or, with `until_idle`, until no job can run now."""
        await self._database.write(jobs.make_all_due)
        async with asyncio.TaskGroup() as tasks:
            while True:
                self._wanted.clear()
                busy = set(self._running)
                held = time.time() < self._hold_until
                ready = [] if held else await self._database.read(jobs.ready, time.time(), AT_ONCE)
                for job in [job for job in ready if job.chat_id not in busy][: AT_ONCE - len(busy)]:
                    self._running.add(job.chat_id)
                    tasks.create_task(self._work(job))
                if until_idle and not ready and not busy:
                    return
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(1, self._options.first_pause)):
                        await self._wanted.wait()

    async def _work(self, job: Job) -> None:
        try:
            await self._files.sync(job.chat_id)
            await (self._tidy(job) if job.session_id is None else self._consolidate(job))
            await self._files.sync(job.chat_id)
        except Exception:
            log.exception("job.crashed", job_id=job.id, chat_id=job.chat_id)
            await self._postpone(job, strikes=job.strikes)
        finally:
            self._running.discard(job.chat_id)
            self.wake()

    async def _consolidate(self, job: Job) -> None:
        """Save the job's next piece. The job stays queued until its last piece has committed."""
        work = await self._database.read(piece.load, job, self._options.zone)
        if work is None:
            return await self._database.write(piece.advance, job)
        if await self._host.over_budget(job.payer):
            due_at = time.time() + BUDGET_PAUSE
            return await self._database.write(
                jobs.reschedule, job, due_at=due_at, failures=job.failures, strikes=job.strikes
            )
        route, policy = await self._host.memory_route(), self._options.policy
        if len(route) == 1:  # With no other to turn to, a slow local model gets longer on each walk.
            policy = replace(policy, time_limit=policy.time_limit * 2 ** min(job.failures, MOST_DOUBLINGS))
        try:
            answer = await self._chain.walk(
                route, policy, compose=work.compose, accept=save_memory.verify, payer=job.payer
            )
        except NoModelAnswered as failure:
            return await self._failed(work, failure)

        await self._files.sync(job.chat_id)  # An edit made during the walk must be seen by the commit.
        saved = await self._database.write(piece.commit, work, answer.value)
        log.info("job.saved" if saved else "job.redone", job_id=job.id, chat_id=job.chat_id, model=answer.entry.id)
        backlog = await self._database.read(jobs.backlog)
        if saved and not backlog.failing:
            await self._host.recovered("jobs", "Conversations are being saved to memory again.")
            if not backlog.parked_messages:
                await self._host.recovered("parked", "No messages are parked any more.")
        return None

    async def _failed(self, work: Piece, failure: NoModelAnswered) -> None:
        job = work.job
        strikes = job.strikes + failure.answered_wrongly
        log.warning("job.failed", job_id=job.id, chat_id=job.chat_id, outcomes=failure.outcomes)
        await self._postpone(job, strikes=strikes, at_least=failure.retry_after or 0)
        if not failure.answered_wrongly:
            # The next job would meet the same outage, so a backlog must not rush at the providers.
            self._hold_until = time.time() + min(failure.retry_after or self._options.first_pause, 60)
        elif strikes == PARK_PIECE_AT or strikes >= PARK_ALL_AT:
            count = await self._database.write(piece.park, work, everything=strikes >= PARK_ALL_AT)
            log.error("job.parked", job_id=job.id, chat_id=job.chat_id, messages=count)
            await self._host.trouble(
                "parked",
                f"No model could summarise some messages of chat {job.chat_id}, so I have stopped trying. "
                "They are parked: kept whole, and searchable. Check the models with `remembot doctor`, "
                "then press Retry under /status.",
            )

    async def _postpone(self, job: Job, *, strikes: int, at_least: float = 0) -> None:
        pause = max(self._options.first_pause * 2 ** min(job.failures, 30), at_least)
        due_at = time.time() + min(pause, LONGEST_PAUSE)
        await self._database.write(jobs.reschedule, job, due_at=due_at, failures=job.failures + 1, strikes=strikes)
        # Wrong answers end in parking, which has an alert of its own.
        if job.failures + 1 - strikes >= ALERT_AT_FAILURES:
            await self._host.trouble(
                "jobs",
                "No model is saving conversations to memory right now. Nothing is lost, and I keep trying. "
                "/status shows what fails.",
            )

    async def _tidy(self, job: Job) -> None:
        """One walk only: facts that stay untidy lose nothing, and later saves must not wait for them."""
        work = await self._database.read(tidy.load, job, self._options.zone)
        tidied = None
        if len(work.candidates) > 1 and not await self._host.over_budget(job.payer):
            route, policy = await self._host.memory_route(), self._options.policy
            with suppress(NoModelAnswered):
                walk = self._chain.walk(route, policy, compose=work.compose, accept=work.verify, payer=job.payer)
                tidied = (await walk).value
        await self._files.sync(job.chat_id)
        await self._database.write(tidy.commit, work, tidied)
        log.info("job.tidied", chat_id=job.chat_id, retired=len(tidied.retire) if tidied else 0)
