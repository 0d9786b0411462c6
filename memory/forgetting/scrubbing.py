"""Clearing the database file of what has been deleted from it."""

import asyncio
import sqlite3
import sys
import time
import uuid
from subprocess import DEVNULL

from memory import state
from memory.database import FILE_NAME, Database, Db
from memory.forgetting import blanking

LONGEST_PAUSE = 1
READER_TRIES = 100
_NEEDED = "scrub_needed"


class ScrubFailed(Exception):
    """The rows are gone, but their bytes may remain in the file until a later scrub succeeds."""


def request_scrub(db: Db) -> None:
    state.put(db, _NEEDED, uuid.uuid4().hex)


class Scrubber:
    """SQLite's secure_delete is not enough: it misses the copies left behind when rows move."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = asyncio.Lock()
        self._not_before = 0.0

    async def scrub(self) -> None:
        """Return once nothing that was erased before the call is left in the file or its log."""
        database = self._database
        async with self._lock:
            if await database.read(state.get, _NEEDED) is None:
                return
            await asyncio.sleep(self._not_before - time.monotonic())
            request, started = await database.read(state.get, _NEEDED), time.monotonic()
            try:
                await (self._blank() if await database.read(blanking.suits) else self._rebuild())
            except sqlite3.OperationalError as error:
                raise ScrubFailed(str(error)) from error
            finally:  # However often people erase, other work gets its share between scrubs.
                self._not_before = time.monotonic() + min(time.monotonic() - started, LONGEST_PAUSE)
            await database.write(lambda db: state.get(db, _NEEDED) == request and state.remove(db, _NEEDED))

    async def _blank(self) -> None:
        command = (sys.executable, "-I", blanking.__file__, self._database.folder / FILE_NAME)
        process = await asyncio.create_subprocess_exec(*command, stdin=DEVNULL, stderr=DEVNULL)
        if await process.wait():
            raise ScrubFailed("the database is busy or cannot be written")

    async def _rebuild(self) -> None:
        """Not while a reader holds the log back: each try would add a copy of the database to it."""
        for _ in range(READER_TRIES):
            if await self._database.maintain(_vacuum):
                return
            await asyncio.sleep(0.1)
        raise ScrubFailed("another program is reading the database")


def _vacuum(db: Db) -> bool:
    _, logged, copied = db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
    if logged != copied:
        return False
    db.execute("VACUUM")
    return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
