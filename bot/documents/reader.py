"""Runs the parser in a process of its own, so that no file can stall or crash the bot."""

import asyncio
import json
import os
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePath

from bot.documents.document import DAMAGED, EMPTY, MAX_BYTES, MAX_SECONDS, Document, Part, Unreadable


async def read(data: bytes, file_name: str) -> Document:
    """The file's text, or Unreadable. Two files are parsed at once; the rest wait their turn."""
    if not data:
        raise Unreadable(EMPTY)
    if len(data) > MAX_BYTES:
        raise Unreadable(f"That file is larger than {MAX_BYTES >> 20} MB. Please send it in smaller pieces.")
    suffix = PurePath(file_name).suffix.lower()
    if not (suffix.isascii() and suffix[1:].isalnum() and len(suffix) <= 8):
        suffix = ""
    async with _slots(asyncio.get_running_loop()):
        answer = json.loads(await _run_parser(data, suffix))
    if isinstance(answer, str):
        raise Unreadable(answer)
    return Document(tuple(Part(label, text) for label, text in answer))


@lru_cache(maxsize=1)
def _slots(loop: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    """A semaphore serves only one event loop, hence the key."""
    return asyncio.Semaphore(2)


async def _run_parser(data: bytes, suffix: str) -> bytes:
    # Only what an interpreter needs to start: the bot's own environment holds its token and keys.
    needed = {name: os.environ[name] for name in ("SYSTEMROOT", "LD_LIBRARY_PATH") if name in os.environ}
    parser = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "bot.documents.parser", suffix),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,  # a traceback could quote the document
        env={**needed, "PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # or Ctrl-C at the bot's terminal would pass for a damaged file
    )
    try:
        async with asyncio.timeout(MAX_SECONDS):
            output, _ = await parser.communicate(data)
    except TimeoutError:
        raise Unreadable("That file took too long to read. Please send just the part you need.") from None
    finally:
        if parser.returncode is None:
            with suppress(ProcessLookupError):
                parser.kill()
            await parser.communicate()  # wait() alone never returns while output lies unread
    if parser.returncode:
        raise Unreadable(DAMAGED)
    return output
