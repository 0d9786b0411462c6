"""A backup is a zip of a snapshot of the database and of models.toml. The chats' files follow from it."""

import os
import sqlite3
import zipfile
import zlib
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from bot.lock import LOCK_FILE, folder_lock
from bot.settings import ENV_FILE
from memory import FILE_NAME, Db, StorageError, format_versions, make_private, snapshots

MARK = b"Remembot backup"
"""The zip's comment."""
MODELS = "models.toml"
_HARMLESS = {ENV_FILE, LOCK_FILE, "lost+found"}


def write(db: Db, folder: Path, target: Path) -> list[Path]:
    """Safe beside a running bot. `target` appears whole or not at all. Raises StorageError.

    Returns the MEMORY.md files whose edits are left out because they cannot be read.
    """
    target = target.resolve()
    try:
        if target.is_relative_to(folder.resolve()):
            raise StorageError(f"{target} is in the data folder, and would be lost with it. Name another place.")
        if target.exists() and not _is_backup(target):
            raise StorageError(f"{target} exists and is not an earlier backup. Name another file.")
        with TemporaryDirectory(prefix=".remembot-backup-", dir=target.parent) as name:
            scratch = Path(name)
            unreadable = snapshots.take(db, folder, scratch)
            with (draft := scratch / "draft").open("wb") as file:
                draft.chmod(0o600)
                _pack(file, scratch / FILE_NAME, folder / MODELS)
            draft.replace(target)
            _flush(target.parent)
    except (OSError, sqlite3.OperationalError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise StorageError(f"Cannot write {target}: {cause}. Check its folder and the free space.") from None
    except sqlite3.DatabaseError as error:
        raise StorageError(f"The database is damaged ({error}). Keep your earlier backups.") from None
    return unreadable


def _is_backup(path: Path) -> bool:
    with suppress(zipfile.BadZipFile, RuntimeError, ValueError):
        if path.is_file():
            with zipfile.ZipFile(path) as archive:
                return archive.comment == MARK
    return False


def _pack(file: BinaryIO, database: Path, models: Path) -> None:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
        archive.comment = MARK
        archive.write(database, FILE_NAME)
        # Always there, since damage to a zip's directory can hide a member without any error.
        archive.writestr(MODELS, models.read_bytes() if models.exists() else b"")
    file.flush()
    os.fsync(file.fileno())


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def restore(source: Path, folder: Path) -> None:
    """Fill an empty data folder, and mark the chats' files as due. Raises StorageError, changing nothing."""
    existed = True
    try:
        existed = folder.exists()
        _require_empty(folder)
        make_private(folder)
        with TemporaryDirectory(prefix=".restoring-", dir=folder) as name:
            scratch = Path(name)
            _unpack(source, scratch)
            with folder_lock(folder):
                _require_empty(folder, scratch.name)
                # The database goes last: once it is there, the rest is too.
                for path in filter(Path.exists, [scratch / MODELS, scratch / FILE_NAME]):
                    path.chmod(0o600)
                    _flush(path.rename(folder / path.name))
                _flush(folder)
    except OSError as error:
        raise StorageError(
            f"Cannot restore {source} into {folder}: {error.strerror}. Check the rights and the free space."
        ) from None
    finally:
        if not existed:
            with suppress(OSError):  # It holds something only after a success.
                folder.rmdir()


def _require_empty(folder: Path, *ours: str) -> None:
    held = sorted({path.name for path in folder.iterdir()} - {*_HARMLESS, *ours}) if folder.exists() else []
    if held:
        raise StorageError(
            f"{folder} is not empty: it holds {', '.join(held[:3])}. Nothing was changed. "
            "Stop the bot and move that away, or set REMEMBOT_DATA_DIR to an empty folder."
        )


def _unpack(source: Path, scratch: Path) -> None:
    unusable = f"{source} is damaged, or was not made by `remembot backup`. Nothing was changed; try another."
    if not _is_backup(source):
        raise StorageError(unusable)
    try:
        with zipfile.ZipFile(source) as archive:
            if sorted(archive.namelist()) != [MODELS, FILE_NAME]:
                raise StorageError(unusable)
            archive.extractall(scratch)
        if not (scratch / MODELS).stat().st_size:
            (scratch / MODELS).unlink()
        with closing(sqlite3.connect(scratch / FILE_NAME)) as db:
            version, newest = format_versions(db)
            if version > newest:
                raise StorageError(f"{source} comes from a newer Remembot. Nothing was changed; upgrade first.")
            if version < 1 or db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
                raise StorageError(unusable)
        snapshots.revive(scratch)
    # zipfile raises RuntimeError and ValueError for damaged flags, offsets and names.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, sqlite3.DatabaseError):
        raise StorageError(unusable) from None
