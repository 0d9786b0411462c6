"""The front end for `remembot chat`: the same turn, commands and memory, in a terminal."""

import asyncio
import atexit
import importlib
import os
import re
import shutil
import sys
import termios
import threading
import time
from collections.abc import AsyncIterator
from concurrent.futures import Future, InvalidStateError
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from io import TextIOWrapper
from pathlib import Path
from typing import cast

from bot.app import App
from bot.conversations import Conversations
from bot.mail import outbox
from bot.mail.channel import TERMINAL, Preview, Refused
from bot.mail.inbox import Incoming, Pending, parse_command
from bot.mail.lanes import Lanes
from bot.mail.outbox import Button
from catalog import storable
from memory import Scope, jobs

SAVE_SECONDS = 45
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Terminal:
    def __init__(self, app: App) -> None:
        self._app = app
        self._interactive = sys.stdin.isatty() and sys.stdout.isatty()
        self._streamed = ""
        self._buttons: list[Button] = []

    def serves(self, chat_id: int) -> bool:
        return chat_id == TERMINAL

    @asynccontextmanager
    async def preview(self, item: Pending) -> AsyncIterator[Preview]:
        yield Preview(show=self._show if self._interactive else None)

    async def download(self, file_id: str) -> bytes:
        raise Refused("Files can be sent only on Telegram.")

    async def send_file(self, scope: Scope, path: Path) -> None:
        target = Path(f"{path.stem}-{time.strftime('%Y%m%d-%H%M%S')}{path.suffix}")
        await asyncio.to_thread(target.touch, 0o600)
        await asyncio.to_thread(shutil.copyfile, path, target)
        print(f"Saved {target}")

    async def manages(self, chat_id: int, user_id: int) -> bool:
        return True

    async def run(self) -> None:
        app, conversations = self._app, Conversations(self._app, self)
        deliveries = Lanes(app.database, outbox.arrivals, self._deliver, app.outgoing)
        await conversations.start()
        for stream in (sys.stdin, sys.stdout):
            cast(TextIOWrapper, stream).reconfigure(errors="replace")
        if self._interactive:
            _enable_line_editing()
            print("Type a message, or /help. Ctrl-D leaves; /new first saves the conversation to memory.")
        async with asyncio.TaskGroup() as tasks:
            background = [tasks.create_task(work()) for work in (conversations.lanes.run, deliveries.run, app.run)]
            while True:
                await conversations.lanes.idle()
                await deliveries.idle()
                if (line := await _input("> " * self._interactive)) is None:
                    break
                if line:
                    await conversations.receive([self._read(line)])
            await self._let_jobs_finish()
            for task in background:
                task.cancel()

    def _read(self, line: str) -> Incoming:
        incoming = Incoming(
            scope=Scope(chat_id=TERMINAL), user_id=TERMINAL, name="User", title="Terminal", at=time.time()
        )
        if choice := dict(enumerate(self._buttons, 1)).get(int(line) if re.fullmatch(r"[0-9]{1,3}", line) else 0):
            command, _, text = choice[1].partition(" ")
            return replace(incoming, command=command, text=text, pressed=True)
        if parsed := parse_command(line):
            return replace(incoming, command=parsed.name, text=parsed.text)
        return replace(incoming, text=line)

    def _show(self, text: str) -> None:
        """Print what is new. A reply that replaces a broken one starts again on a new line."""
        text = _CONTROLS.sub("", storable(text)).strip()
        _print(text.removeprefix(self._streamed) if text.startswith(self._streamed) else f"\n{text}")
        self._streamed = text

    async def _deliver(self, chat_id: int) -> bool:
        if chat_id != TERMINAL or (parcel := await self._app.database.read(outbox.first, chat_id)) is None:
            return False
        outgoing = parcel.outgoing
        self._buttons = [button for row in outgoing.buttons for button in row]
        choices = "\n".join(f"  {number}. {label}" for number, (label, _) in enumerate(self._buttons, 1))
        self._show("\n\n".join(filter(None, [outgoing.text, outgoing.note, choices and f"Type a number:\n{choices}"])))
        self._streamed = ""
        _print("\n")
        await self._app.database.write(outbox.remove, parcel)
        return True

    async def _let_jobs_finish(self) -> None:
        deadline = time.monotonic() + SAVE_SECONDS
        while (backlog := await self._app.database.read(jobs.backlog, TERMINAL)).jobs:
            if backlog.failing or time.monotonic() > deadline:
                print("The last conversation is kept, and will be saved to memory at the next start.", file=sys.stderr)
                break
            await asyncio.sleep(0.05)
        await self._app.memory.files.sync(TERMINAL)


def _print(text: str) -> None:
    """A closed pipe ends the chat, and the reply waits in the outbox."""
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:
        os._exit(1)


async def _input(prompt: str) -> str | None:
    """A line, or None at the end. The thread is a daemon, so that Ctrl-C does not wait for it."""
    line = Future[str | None]()

    def read() -> None:
        with suppress(InvalidStateError):
            try:
                line.set_result(storable(input(prompt)).lstrip("\ufeff").strip())
            except EOFError:
                line.set_result(None)

    threading.Thread(target=read, daemon=True).start()
    return await asyncio.wrap_future(line)


def _enable_line_editing() -> None:
    with suppress(ImportError):
        importlib.import_module("readline")
        # After Ctrl-C, the reading thread never gets to turn the terminal's echo back on.
        atexit.register(termios.tcsetattr, sys.stdin, termios.TCSANOW, termios.tcgetattr(sys.stdin))
