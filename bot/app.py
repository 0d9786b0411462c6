"""The running bot's shared parts, whichever front end it has."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager

import structlog

from bot import access, reminders, spending
from bot.mail import inbox
from bot.mail.channel import TERMINAL
from bot.ops import watch
from bot.ops.report import INCIDENT
from bot.settings import Settings
from catalog import Attempt, Catalog, Chain, Entry
from memory import Chat, Database, Db, Memory, Options, state

log = structlog.get_logger()

DEFAULT_MODEL = "default_model"


class App:
    """Also the memory's `Host`."""

    def __init__(self, settings: Settings, catalog: Catalog, database: Database, options: Options) -> None:
        self.settings = settings
        self.catalog = catalog
        self.database = database
        self.chain = Chain(catalog, self._on_attempt)
        self.memory = Memory(database, self.chain, self, options, catalog.embedding)
        self.outgoing = asyncio.Event()
        """Set after adding to the outbox."""
        self.heard_at = 0.0
        """When Telegram last showed that messages can arrive."""
        self.incidents: set[str] = set()
        """Those that the admins were told of, and that are not over."""
        self._count: Callable[[Attempt], None] = lambda _: None

    @staticmethod
    def options(settings: Settings) -> Options:
        keep_seconds = settings.keep_days and settings.keep_days * 86400
        return Options(zone=settings.timezone, idle_seconds=settings.idle_minutes * 60, keep_seconds=keep_seconds)

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: Settings, catalog: Catalog, options: Options | None = None) -> AsyncIterator["App"]:
        async with Database.open(settings.data_dir) as database:
            app = cls(settings, catalog, database, options or cls.options(settings))
            app.incidents = set(await database.read(state.starting_with, INCIDENT))
            async with aclosing(app.chain):
                yield app

    async def run(self) -> None:
        """The background work of the process that holds the folder's lock. Runs until cancelled."""
        for notice in self.catalog.notices():
            log.warning("catalog.notice", text=notice)
        earlier = set(self.incidents)
        async with asyncio.TaskGroup() as tasks:
            if port := self.settings.health_port:
                from bot.ops.health import Monitor

                monitor = Monitor(self)
                self._count = monitor.count
                tasks.create_task(monitor.serve(self.settings.health_host, port))
            tasks.create_task(watch.keep_in_touch(self))
            tasks.create_task(self.memory.run())
            tasks.create_task(reminders.run(self.database, self.settings, self.outgoing))
            while True:
                await self.database.write(watch.pass_on_notices, self.settings, self.catalog.notices(pressing=True))
                self.outgoing.set()
                await self.chain.ready()
                await watch.review_incidents(self, earlier)
                await self.database.write(inbox.forget_old_keys, time.time())
                await self.database.write(spending.forget_old_attempts, time.time())
                await asyncio.sleep(3600)
                earlier = set(self.incidents)

    def default_model(self, db: Db) -> Entry:
        return self.catalog.chosen(state.get(db, DEFAULT_MODEL))

    def model_of(self, db: Db, chat: Chat) -> Entry:
        return self.catalog.chosen(chat.model, state.get(db, DEFAULT_MODEL))

    async def memory_route(self) -> list[Entry]:
        return self.catalog.memory_route(await self.database.read(self.default_model))

    async def over_budget(self, payer: int | None) -> bool:
        return payer != TERMINAL and await self.database.read(spending.refusal, self.settings, payer) is not None

    async def trouble(self, incident: str, text: str) -> None:
        if incident not in self.incidents:
            self.incidents.add(incident)
            log.warning("incident.began", incident=incident, text=text)
            await self._tell_admins(incident, text, began=True)

    async def recovered(self, incident: str, text: str) -> None:
        if incident in self.incidents:
            self.incidents.discard(incident)
            log.info("incident.ended", incident=incident)
            await self._tell_admins(incident, text, began=False)

    async def _tell_admins(self, incident: str, text: str, *, began: bool) -> None:
        def record(db: Db) -> None:
            state.remove(db, INCIDENT + incident)
            if began:
                state.put(db, INCIDENT + incident, text)
            access.tell_admins(db, self.settings, f"{'⚠️' if began else '✅'} {text}")

        await self.database.write(record)
        self.outgoing.set()

    async def _on_attempt(self, attempt: Attempt) -> None:
        entry, outcome = attempt.entry, attempt.outcome
        self._count(attempt)
        if outcome not in ("ok", "cancelled"):
            log.warning(
                "attempt.failed",
                purpose=attempt.purpose,
                model=entry.id,
                outcome=outcome,
                status=attempt.status,
                ms=round(1000 * attempt.seconds),
            )
        await self.database.write(spending.record, attempt, self.settings.timezone)
        gateway, model = f"gateway:{entry.gateway}", f"model:{entry.target}"
        if attempt.remedy:
            # Blaming the gateway for one model's fault would end the incident at its neighbour's success.
            await self.trouble(model if outcome in ("retired", "forbidden") else gateway, attempt.remedy)
        elif outcome == "ok":
            await self.recovered(gateway, f"The {entry.gateway} gateway works again.")
            await self.recovered(model, f"{entry.label} works again.")
