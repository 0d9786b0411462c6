"""Copies of the database that stand alone: the chats' files can be written afresh from one."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from memory import chats, history
from memory.chats import Chat
from memory.database import FILE_NAME, Db, connect, transaction
from memory.files import memory_file
from memory.files.sync import MEMORY, chat_folder

_INCOGNITO = "sessions WHERE incognito"


def take(db: Db, folder: Path, scratch: Path) -> list[Path]:
    """Copy the data folder's database into `scratch`, with the edits that the bot has not read yet.

    Safe beside a running bot. Returns the MEMORY.md files that cannot be read.
    """
    unreadable: list[Path] = []
    edits = list(_unread_edits(db, folder, unreadable))
    # Unlike a copy of the pages, this takes no bytes of deleted rows along.
    db.execute("VACUUM INTO ?", (str(scratch / FILE_NAME),))
    _finish(scratch, edits)
    return unreadable


def revive(folder: Path) -> None:
    """Bring the copy in `folder` to the current format, and mark every chat's files as due."""
    with closing(connect(folder)) as db, transaction(db):
        had_files = "UPDATE chats SET file_stamp = NULL WHERE file_stamp NOT NULL OR files_stale RETURNING id"
        for (chat_id,) in db.execute(had_files).fetchall():
            history.rewrite_files(db, chat_id)


def _unread_edits(db: Db, folder: Path, unreadable: list[Path]) -> Iterator[tuple[Chat, memory_file.Saved]]:
    for row in db.execute("SELECT * FROM chats").fetchall():
        path = chat_folder(folder, row["id"]) / MEMORY
        if memory_file.stamp(path) not in (None, row["file_stamp"]):
            try:
                if saved := memory_file.read(path):
                    yield Chat(**row), saved
            except (OSError, ValueError):
                unreadable.append(path)


def _finish(scratch: Path, edits: list[tuple[Chat, memory_file.Saved]]) -> None:
    with closing(connect(scratch)) as copy:
        with transaction(copy):
            for seen, saved in edits:
                # Otherwise the bot has read the edit, or erased it, since it was seen.
                now = chats.get(copy, seen.id)
                if (now.file_stamp, now.revision) == (seen.file_stamp, seen.revision):
                    memory_file.apply(copy, seen.id, saved)
            # What is said in incognito mode must not outlive its session.
            off_the_record = sum(
                copy.execute(f"DELETE FROM {rows}").rowcount
                for rows in (
                    f"messages WHERE session_id IN (SELECT id FROM {_INCOGNITO})",
                    f"inbox WHERE session_id IN (SELECT id FROM {_INCOGNITO})",
                    f"outbox WHERE (chat_id, topic_id) IN (SELECT chat_id, topic_id FROM {_INCOGNITO})",
                )
            )
        copy.execute("PRAGMA journal_mode = DELETE")
        if off_the_record:
            copy.execute("VACUUM")
