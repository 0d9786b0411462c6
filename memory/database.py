"""The SQLite file: opening it, migrating it, and running transactions off the event loop.

A transaction is a plain function whose first argument is the connection. It runs whole on a
connection's thread, so it costs one hop however many statements it has, and no other coroutine's
statement can slip into it.
"""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import aiosqlite
import structlog

log = structlog.get_logger()
P = ParamSpec("P")
T = TypeVar("T")

Db = sqlite3.Connection

FILE_NAME = "remembot.db"
READERS = 3
STALL_PAUSE = 1.0
_STALLS = {sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN}


class StorageError(Exception):
    """The data folder cannot be used. The message names the cause and the remedy."""


@cache
def migrations() -> list[str]:
    """The scripts that lead to each format version, starting with version 1."""
    scripts = sorted(files("memory").joinpath("migrations").iterdir(), key=lambda script: script.name)
    return [script.read_text("utf-8") for script in scripts]


def make_private(folder: Path) -> None:
    """Create the data folder if need be, and close it to other accounts."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700)
    except OSError as error:
        raise StorageError(
            f"Cannot use the data folder {folder}: {error.strerror}. "
            "Set REMEMBOT_DATA_DIR to a folder that this account owns."
        ) from error


def connect(folder: Path) -> Db:
    """Open the folder's database at the current format version, creating both if need be."""
    make_private(folder)
    path = folder / FILE_NAME
    try:
        db = sqlite3.connect(path, isolation_level=None, timeout=5)
        try:
            _prepare(db, path)
        except BaseException:
            db.close()
            raise
    except sqlite3.DatabaseError as error:
        remedy = (
            "Check that the disk has room and that no other program holds the file."
            if isinstance(error, sqlite3.OperationalError)
            else "Move the data folder away and run `remembot restore` with a backup."
        )
        raise StorageError(f"Cannot open {path}: {error}. {remedy}") from error
    return db


def format_versions(db: Db) -> tuple[int, int]:
    """The file's, which is 0 while it is empty, and the one that this Remembot writes."""
    return db.execute("PRAGMA user_version").fetchone()[0], len(migrations())


def _prepare(db: Db, path: Path) -> None:
    version, newest = format_versions(db)
    if version > newest:
        raise StorageError(
            f"{path} has format version {version}, and this Remembot knows versions up to {newest}. "
            "Upgrade Remembot; the file was not changed."
        )
    db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")
    db.row_factory = sqlite3.Row
    safety_copy = path.with_suffix(".before-migration")
    if 0 < version < newest:
        with closing(sqlite3.connect(safety_copy)) as copy:
            db.backup(copy)
    for number, script in enumerate(migrations()[version:], version + 1):
        try:
            db.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {number}; COMMIT")
        except sqlite3.Error as error:
            db.rollback()
            if format_versions(db)[0] < number:  # Otherwise another process was quicker.
                raise StorageError(
                    f"Cannot bring {path} to format version {number}: {error}. Nothing is lost. "
                    "If the disk has room, go back to the earlier Remembot and report this."
                ) from error
    safety_copy.unlink(missing_ok=True)  # Also one that a crash left: no erasure would reach it.


@contextmanager
def transaction(db: Db, *, writes: bool = True) -> Iterator[None]:
    """Commit the block's statements together, or none of them. A reading block sees one snapshot."""
    db.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
    with db:
        yield


class _Link(aiosqlite.Connection):
    def __init__(self, folder: Path) -> None:
        super().__init__(partial(connect, folder), iter_chunk_size=64)

    async def run(self, work: Callable[[Db], T]) -> T:
        result: T = await self._execute(work, self._conn)  # type: ignore[no-untyped-call]
        return result


class Database:
    """One connection that writes, one transaction at a time, and a few that read."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.stalled: str | None = None
        """Why writes are paused, while they are."""
        self._writer = _Link(folder)
        self._readers = asyncio.LifoQueue[_Link]()

    @classmethod
    @asynccontextmanager
    async def open(cls, folder: Path) -> AsyncIterator["Database"]:
        database = cls(folder)
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(database._writer)
            for _ in range(READERS):
                reader = _Link(folder)
                await stack.enter_async_context(reader)
                database._readers.put_nowait(reader)
            yield database

    async def read(self, work: Callable[Concatenate[Db, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        def in_snapshot(db: Db) -> T:
            with transaction(db, writes=False):
                return work(db, *args, **kwargs)

        reader = await self._readers.get()
        try:
            return await reader.run(in_snapshot)
        finally:
            self._readers.put_nowait(reader)

    async def write(self, work: Callable[Concatenate[Db, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run `work` as one transaction, on disk when this returns.

        On a full disk or a locked file it waits and runs `work` again, for as long as that takes.
        """

        def in_transaction(db: Db) -> T:
            with transaction(db):
                return work(db, *args, **kwargs)

        while True:
            try:
                result = await self._writer.run(in_transaction)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF not in _STALLS:
                    raise
                if not self.stalled:
                    log.error("database.stalled", cause=str(error), remedy="free disk space or the lock")
                self.stalled = str(error)
                await asyncio.sleep(STALL_PAUSE)
            else:
                if self.stalled:
                    log.info("database.recovered")
                self.stalled = None
                return result

    async def maintain(self, work: Callable[[Db], T]) -> T:
        """Run `work` on the writing connection, outside any transaction."""
        return await self._writer.run(work)
