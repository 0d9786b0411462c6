"""The data folder's lock, which keeps a second bot from running on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from bot.settings import SetupError
from memory import make_private

LOCK_FILE = "remembot.lock"
LOCK_WAIT = 0.2
"""Seconds; long enough to outlast another command's `is_running`."""


class AlreadyRunning(SetupError):
    pass


@contextmanager
def folder_lock(folder: Path) -> Iterator[None]:
    """Held by the one process that runs turns and jobs. The system releases it even after a crash."""
    make_private(folder)
    try:
        held = filelock.FileLock(folder / LOCK_FILE, mode=0o600).acquire(timeout=LOCK_WAIT)
    except filelock.Timeout:
        raise AlreadyRunning(
            f"Another Remembot is running on {folder}. Stop it, or set REMEMBOT_DATA_DIR to another folder."
        ) from None
    with held:
        yield


def is_running(folder: Path) -> bool:
    """Whether some process holds the folder's lock."""
    try:
        if (folder / LOCK_FILE).exists():
            with filelock.FileLock(folder / LOCK_FILE, mode=0o600).acquire(blocking=False):
                pass
    except OSError as error:
        return isinstance(error, filelock.Timeout)
    return False
