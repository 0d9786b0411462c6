"""/health and /metrics, for a supervisor and for Prometheus."""

import asyncio
import sqlite3
import time
from typing import TYPE_CHECKING

from aiohttp import web
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.aiohttp import make_aiohttp_handler

from bot.ops import report
from bot.serving import serving
from catalog import Attempt
from memory import jobs, state

if TYPE_CHECKING:
    from bot.app import App

SILENCE_SECONDS = 90
"""Three polls that ran into their time limit, or three checks of the webhook."""
WRITE_SECONDS = 5
_BUCKETS = (0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 180)


class Monitor:
    def __init__(self, app: "App") -> None:
        self._app = app
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"remembot_{name}", meaning, ["purpose", "model", *labels], registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"remembot_{name}", meaning, labels, registry=registry)

        self._attempts = counter("attempts", "Requests to models", "outcome")
        self._tokens = counter("tokens", "Tokens in and out")
        self._cost = counter("cost_dollars", "Spending on models")
        self._seconds = Histogram(
            "remembot_answer_seconds", "Time to an answer", ["purpose"], buckets=_BUCKETS, registry=registry
        )
        self._jobs = gauge("pending_jobs", "Consolidations and tidy-ups that wait")
        self._oldest = gauge("oldest_job_seconds", "How long the oldest job has waited")
        self._messages = gauge("messages", "Messages that wait or are stuck", "state")
        gauge("open_incidents", "Incidents not yet over").set_function(lambda: len(app.incidents))
        gauge("resting_models", "Models and gateways at rest").set_function(lambda: len(app.chain.resting()))
        self._tasks = gauge("tasks", "Tasks on the event loop")
        gauge("last_poll_timestamp_seconds", "The last good poll").set_function(lambda: app.heard_at)

    def count(self, attempt: Attempt) -> None:
        labels = attempt.purpose, attempt.entry.id
        self._attempts.labels(*labels, attempt.outcome).inc()
        self._tokens.labels(*labels).inc(max(attempt.tokens_in + attempt.tokens_out, 0))
        self._cost.labels(*labels).inc(max(attempt.cost, 0))
        if attempt.outcome == "ok":
            self._seconds.labels(attempt.purpose).observe(attempt.seconds)

    async def serve(self, host: str, port: int) -> None:
        """Runs until cancelled. Raises SetupError if the port cannot be had."""
        server = web.Application()
        server.add_routes([web.get("/health", self._health), web.get("/metrics", self._metrics)])
        async with serving(server, host, port, "REMEMBOT_HEALTH_PORT"):
            await asyncio.Future()

    async def _health(self, _request: web.Request) -> web.Response:
        problems = []
        if time.time() - self._app.heard_at > SILENCE_SECONDS:
            problems.append(f"no good poll of Telegram in {SILENCE_SECONDS} s")
        if cause := self._app.database.stalled or await self._try_writing():
            problems.append(f"the database is not writable: {cause}")
        return web.Response(status=503 if problems else 200, text="\n".join(problems or ["ok"]) + "\n")

    async def _try_writing(self) -> str | None:
        try:
            async with asyncio.timeout(WRITE_SECONDS):
                await self._app.database.write(state.put, "health_checked_at", str(time.time()))
        except (TimeoutError, sqlite3.Error) as error:
            return str(error) or f"a write took over {WRITE_SECONDS} s"
        return None

    async def _metrics(self, request: web.Request) -> web.StreamResponse:
        backlog, queues = await self._app.database.read(lambda db: (jobs.backlog(db), report.queues(db)))
        self._tasks.set(len(asyncio.all_tasks()))
        self._jobs.set(backlog.jobs)
        self._oldest.set(time.time() - backlog.oldest_at if backlog.oldest_at else 0)
        for name, count in (queues | {"parked": backlog.parked_messages}).items():
            self._messages.labels(name).set(count)
        response: web.StreamResponse = await make_aiohttp_handler(self._registry)(request)
        return response
