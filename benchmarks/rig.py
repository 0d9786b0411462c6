"""A bot's real process between the fake servers, and the measurements that every benchmark takes of it."""

import asyncio
import itertools
import os
import shlex
import signal
import statistics
import tempfile
import time
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil

from tests.fakes.models import FakeModels, say
from tests.fakes.telegram import FakeTelegram
from tests.harness import Process

FIRST, SECOND = "first-model", "second-model"
MODELS_TOML = f"""
[models."{FIRST}"]
fallback = "{SECOND}"

[models."{SECOND}"]
gateway = "endpoint"
"""
SENTENCE = "the bees return to their hive before rain and dance to tell others where clover grows"
_marks = itertools.count(1000)


class Models(FakeModels):
    """Answers with `words` words, `pause` seconds apart, between the two halves of the question's mark."""

    words, pause = 12, 0

    @staticmethod
    def key(gateway):
        return "sk-mock"

    def __init__(self):
        super().__init__(default=self._answer)

    def _answer(self, call):
        if "save_memory" in call.tools:
            return None
        mark = call.text.rpartition("Mark")[2][:7].rstrip("x")
        middle = itertools.islice(itertools.cycle(SENTENCE.split()), self.words - 2)
        return say(" ".join([f"Start{mark}x", *middle, f"End{mark}x"]), pause=self.pause)


class Rig:
    def __init__(self, telegram, models, installation):
        self.telegram, self.models, self.installation = telegram, models, installation
        self.process = self.started_at = None

    async def launch(self, command=None, **variables):
        """Starts Remembot, or a peer by its `command`. Returns the seconds until its first poll."""
        installation, calls = self.installation, len(self.telegram.calls)
        if command:
            variables = {
                "TG_URL": self.telegram.url,
                "LLM_URL": installation.variables["REMEMBOT_API_BASE"],
                "BOT_TOKEN": self.telegram.token,
                "DATA_DIR": installation.data,
                "MODEL": FIRST,
                "FALLBACK_MODEL": SECOND,
            }
        else:
            installation.data.mkdir(exist_ok=True)
            (installation.data / "models.toml").write_text(MODELS_TOML)
            installation.variables |= {"REMEMBOT_API_MODEL": FIRST, "REMEMBOT_ALLOWED_USERS": "*"}
        options = {"command": shlex.split(command)} if command else {}
        self.started_at = time.monotonic()
        with (installation.folder / "remembot.log").open("ab") as log:
            self.process = await installation.spawn(
                variables=variables, stdout=log, stderr=log, start_new_session=True, **options
            )
        while not any(call.method == "getUpdates" for call in self.telegram.calls[calls:]):
            assert self.process.returncode is None, installation.log
            await asyncio.sleep(0.005)
        return time.monotonic() - self.started_at

    async def end(self):
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            await self.process.wait()

    async def turn(self, chat, text="How are the bees today?", timeout=120):
        """Seconds to the first visible word and to the whole reply as a real message, or None if lost."""
        mark = f"{next(_marks):x<7}"
        start, end = (f"{word}{mark.rstrip('x')}x" for word in ("Start", "End"))
        calls, sent_at = len(self.telegram.calls), time.monotonic()
        chat.send(f"{text} Mark{mark}")
        try:
            whole = await self.telegram.until(
                lambda: next((m for m in chat.messages[-4:] if end in m.text), None), timeout, chat=chat.id
            )
        except TimeoutError:
            return None
        showing = (c for c in self.telegram.calls[calls:] if c.done and start in str(c.params.get("text")))
        return next(showing).at - sent_at, whole.changed_at - sent_at

    async def command(self, chat, text, timeout=120):
        sent_at = time.monotonic()
        return (await chat.ask(text, timeout)).at - sent_at

    def _family(self):
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def cpu(self):
        return sum(sum(member.cpu_times()[:4]) for member in self._family())

    def megabytes(self):
        return sum(member.memory_info().rss for member in self._family()) / 1e6

    def handles(self):
        """Threads and open files, sockets included."""
        process = psutil.Process(self.process.pid)
        return process.num_threads(), process.num_fds()


@asynccontextmanager
async def rig(flood=1, data=None):
    """With `flood` 0, neither Telegram nor Remembot limits the rate. `data` is an existing data folder."""
    with tempfile.TemporaryDirectory() as folder:
        async with FakeTelegram(flood=flood) as telegram, Models() as models:
            installation = Process(telegram, models, Path(folder), gateways=["endpoint"])
            if data:
                installation.data = installation.variables["REMEMBOT_DATA_DIR"] = data
            made = Rig(telegram, models, installation)
            try:
                yield made
            finally:
                await made.end()


def p95(values):
    return statistics.quantiles(values, n=20, method="inclusive")[-1]
