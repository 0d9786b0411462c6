"""Zeroes the unused middle of a large database's pages, without holding up writes as VACUUM does.

secure_delete zeroes deleted rows and freed pages. But when rows move between pages, old copies stay in
what SQLite's file format calls the unallocated region, which it never reads and no statement clears.

This runs as a process of its own (`python blanking.py FILE`), because closing any handle on the file
would release every lock that SQLite holds in the same process.
"""

import os
import sqlite3
import struct
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

FEWEST_PAGES = 12_000
"""About 50 MB. Below that, VACUUM is over in a moment and gives the space back too."""
PAGES_PER_LOCK = 1000
LOCK_SECONDS = 30
PAUSE = 0.03
"""Before each try at the lock, so that waiting writers get their turn."""
_HEADER_SIZES = {2: 12, 5: 12, 10: 8, 13: 8}
"""By a b-tree page's first byte. Any other page starts with a page number, whose first byte is 0 or 1."""


def suits(db: sqlite3.Connection) -> bool:
    return _is_plain(db) and _pragma(db, "page_count") >= FEWEST_PAGES


def _is_plain(db: sqlite3.Connection) -> bool:
    """With huge page numbers, or auto-vacuum's pointer maps, other pages could pass for b-tree pages."""
    return _pragma(db, "page_count") < 1 << 24 and not _pragma(db, "auto_vacuum")


def _pragma(db: sqlite3.Connection, name: str) -> int:
    return int(db.execute(f"PRAGMA {name}").fetchone()[0])


def _litter(file: int, number: int, size: int) -> tuple[int, int] | None:
    """The offset and length of the page's unallocated region, unless it is blank."""
    page = os.pread(file, size, number * size)
    if len(page) < size or page[0] not in _HEADER_SIZES:
        return None
    cells, content = struct.unpack_from(">HH", page, 3)
    start = _HEADER_SIZES[page[0]] + 2 * cells
    region = page[start : content or 65536]
    return (number * size + start, len(region)) if region.strip(b"\0") else None


def _lock(db: sqlite3.Connection, path: Path) -> None:
    """With the log empty and the write lock held, the file is the whole database and cannot change."""
    deadline = time.monotonic() + LOCK_SECONDS
    while time.monotonic() < deadline:
        time.sleep(PAUSE)
        if _pragma(db, "wal_checkpoint(TRUNCATE)"):
            continue
        with suppress(sqlite3.OperationalError):
            db.execute("BEGIN IMMEDIATE")
            if Path(f"{path}-wal").stat().st_size == 0 and _is_plain(db):
                return
            db.execute("ROLLBACK")
    raise sqlite3.OperationalError("another program is using the database")


def blank(path: Path) -> None:
    # A checkpoint holds up writers while it waits for readers, so it does not wait long.
    connecting = sqlite3.connect(path, isolation_level=None, timeout=0.2)
    with path.open("r+b", buffering=0) as handle, closing(connecting) as db:
        file = handle.fileno()
        _lock(db, path)
        size, count = _pragma(db, "page_size"), _pragma(db, "page_count")
        db.execute("ROLLBACK")
        # The first page holds only the schema. Each find is looked at again under the lock.
        found = [number for number in range(1, count) if _litter(file, number, size)]
        for first in range(0, len(found) + 1, PAGES_PER_LOCK):
            _lock(db, path)
            for number in found[first : first + PAGES_PER_LOCK]:
                if litter := _litter(file, number, size):
                    os.pwrite(file, bytes(litter[1]), litter[0])
            # Any commit makes other connections drop their cached pages, which still hold the litter.
            db.execute(f"PRAGMA user_version = {_pragma(db, 'user_version')}")
            db.execute("COMMIT")
            os.fsync(file)


if __name__ == "__main__":
    blank(Path(sys.argv[1]))
