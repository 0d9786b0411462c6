"""The real bot, in this process or as its own, between a fake Telegram and fake models."""

import asyncio
import inspect
import os
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from bot import settings
from bot.app import App
from bot.telegram import frontend
from catalog import MEMORY

ROOT = Path(__file__).parent.parent
ADMIN = 1
USER = 7
OTHER = 8


async def eventually(condition, timeout=15):
    """The first true value of `condition()`, which may be async."""
    async with asyncio.timeout(timeout):
        while True:
            value = condition()
            if value := await value if inspect.isawaitable(value) else value:
                return value
            await asyncio.sleep(0.01)


class Installation:
    """A data folder and settings. Change `variables` before `start`; None removes one."""

    def __init__(self, telegram, models, folder, gateways=("groq", "openai", "anthropic")):
        self.telegram, self.models, self.data = telegram, models, folder / "data"
        self.folder = folder
        self.variables = {
            "TELEGRAM_BOT_TOKEN": telegram.token,
            "TELEGRAM_API_URL": telegram.url,
            "REMEMBOT_DATA_DIR": str(self.data),
            "REMEMBOT_ADMINS": str(ADMIN),
            "REMEMBOT_ALLOWED_USERS": f"{USER},{OTHER}",
            **models.env(*gateways),
        }

    def use(self, *gateways):
        """Leave only these gateways set up."""
        others = [name for name in self.variables if name.endswith(("_API_KEY", "_API_BASE", "_API_MODEL"))]
        self.variables |= dict.fromkeys(others) | self.models.env(*gateways)

    def given(self, **variables):
        merged = {"REMEMBOT_SEND_RATE": self.telegram.flood.scale} | self.variables | variables
        return {name: str(value) for name, value in merged.items() if value is not None}

    def sql(self, query, *values):
        with closing(sqlite3.connect(self.data / "remembot.db", timeout=10)) as db, db:
            return db.execute(query, values).fetchall()

    def file(self, chat_id, name):
        return self.data / "chats" / str(chat_id) / name

    def facts(self, chat_id=USER):
        query = "SELECT text FROM facts WHERE chat_id = ? AND retired IS NULL ORDER BY at, id"
        return [text for (text,) in self.sql(query, chat_id)]

    def entries(self, chat_id=USER):
        """The entries in HISTORY.md, without their dates."""
        lines = self.file(chat_id, "HISTORY.md").read_text("utf-8").splitlines()
        return [line.partition("] ")[2] for line in lines if line.startswith("[")]

    async def settled(self, timeout=15):
        """Waits until every update is answered, every job is done and the files show it."""
        busy = " UNION ALL ".join(
            f"SELECT 1 FROM {rows}" for rows in ("inbox WHERE session_id", "outbox", "jobs", "chats WHERE files_stale")
        )
        await eventually(lambda: not self.telegram.updates.pending and not self.sql(busy), timeout)

    def files_holding(self, word):
        """Read by another process: closing the file in this one would release SQLite's locks."""
        found = subprocess.run(["grep", "-rlaiF", "--", word, self.data], capture_output=True, text=True)
        assert found.returncode in (0, 1), found.stderr
        return found.stdout.split()

    async def spawn(self, *arguments, command=(sys.executable, "-m", "bot"), variables=None, **options):
        inherited = {name: os.environ[name] for name in ("PATH", "LANG", "LC_ALL") if name in os.environ}
        env = inherited | {"HOME": str(self.folder)} | self.given(**variables or {})
        options = {"stdin": asyncio.subprocess.DEVNULL, "cwd": self.folder} | options
        return await asyncio.create_subprocess_exec(*command, *map(str, arguments), env=env, **options)

    async def cli(self, *arguments, stdin="", **variables):
        """Runs `remembot` to its end. Returns the exit status, the output and the error output."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
        process = await self.spawn(*arguments, variables=variables, **pipes)
        try:
            out, err = await process.communicate(stdin.encode())
        finally:
            with suppress(ProcessLookupError):
                process.kill()
        return process.returncode, out.decode(), err.decode()


class InProcess(Installation):
    """The bot on the test's own event loop, with memory's pauses shortened."""

    app = _task = None

    async def start(self, options=None, **variables):
        """`options` override fields of `memory.Options`."""
        self.variables |= variables
        config = settings.configure(self.given())
        quick = {"policy": replace(MEMORY, pauses=(0.001, 0.002, 0.004)), "first_pause": 0.02}
        chosen = replace(App.options(config.settings), **quick | (options or {}))
        self._stop = asyncio.Event()

        async def serve():
            async with App.open(config.settings, config.catalog(), chosen) as self.app:
                await frontend.run(self.app, self._stop)

        self.app, self._task = None, asyncio.create_task(serve())
        await eventually(lambda: self._task.done() or (self.app and self.app.heard_at))
        if self._task.done():
            await self.stop()
        await self.app.chain.ready()
        return self

    async def stop(self):
        """Stops at once, leaving unfinished work in the database. Raises what the bot raised."""
        if task := self._task:
            self._task = None
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task

    async def restart(self, options=None, **variables):
        await self.stop()
        await self.start(options, **variables)


class Process(Installation):
    """The `remembot` command. All that it prints gathers in `log`."""

    process = None

    @property
    def log(self):
        return (self.folder / "remembot.log").read_text("utf-8")

    async def start(self, command=(sys.executable, "-m", "bot"), **variables):
        self.variables |= variables
        calls = len(self.telegram.calls)
        with (self.folder / "remembot.log").open("ab") as log:
            self.process = await self.spawn(command=command, stdout=log, stderr=log)

        def listening():
            assert self.process.returncode is None, self.log
            return any(call.method in ("getUpdates", "setWebhook") for call in self.telegram.calls[calls:])

        await eventually(listening, 60)
        return self

    async def stop(self):
        """SIGTERM. Returns the exit status."""
        self.process.terminate()
        return await self.process.wait()

    async def kill(self):
        if self.process and self.process.returncode is None:
            self.process.kill()
            await self.process.wait()
