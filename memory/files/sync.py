"""The files that follow the database: MEMORY.md, HISTORY.md and the monthly history.

Each is written whole from the database and swapped in, so no crash can lose or repeat an entry.
"""

import asyncio
import os
import shutil
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

import structlog

from memory import chats, facts, history
from memory.chats import Chat
from memory.database import Database, Db
from memory.files import memory_file
from memory.host import Host
from memory.text import day

log = structlog.get_logger()

HISTORY_WINDOW = 500
TRIES = 20
SAVING_SECONDS = 0.1
"""Editors that write in place leave the file empty or half written for a moment."""
MEMORY = "MEMORY.md"
HISTORY = "HISTORY.md"
MONTHS = "history/[0-9][0-9][0-9][0-9]-[0-9][0-9].md"


@dataclass(frozen=True, kw_only=True)
class Rendered:
    chat: Chat
    memory: str
    history: str
    months: dict[str, str]
    """The monthly files that need writing, by name."""
    all_months: bool
    rolled_ids: list[int]


def chat_folder(data_folder: Path, chat_id: int) -> Path:
    return data_folder / "chats" / str(chat_id)


def is_edited(data_folder: Path, chat: Chat) -> bool:
    """Whether someone has touched MEMORY.md. One stat call; make it off the event loop."""
    return memory_file.stamp(chat_folder(data_folder, chat.id) / MEMORY) != chat.file_stamp


def render(db: Db, chat_id: int, default_zone: ZoneInfo, *, all_months: bool = False) -> Rendered:
    chat = chats.get(db, chat_id)
    zone = chat.zone(default_zone)

    def page(entries: list[history.Entry], period: str = "") -> str:
        heading = f"# History of {memory_file.name(chat)}{period}\n\n"
        return heading + "".join(f"{entry.line(zone)}\n" for entry in entries)

    older = history.latest(db, chat_id, skip=HISTORY_WINDOW)
    written = {row[0] for row in db.execute("SELECT id FROM history WHERE chat_id = ? AND rolled", (chat_id,))}
    by_month = defaultdict(list)
    for entry in older:
        by_month[day(entry.at, zone)[:7]].append(entry)
    return Rendered(
        chat=chat,
        memory=memory_file.render(chat, facts.current(db, chat_id)),
        history=page(history.latest(db, chat_id, HISTORY_WINDOW)),
        months={
            f"{month}.md": page(entries, f", {month}")
            for month, entries in by_month.items()
            if all_months or any(entry.id not in written for entry in entries)
        },
        all_months=all_months or not written,
        rolled_ids=[entry.id for entry in older if entry.id not in written],
    )


class Files:
    def __init__(self, database: Database, host: Host, zone: ZoneInfo) -> None:
        self._database = database
        self._host = host
        self._zone = zone
        self._lock = asyncio.Lock()

    def folder(self, chat_id: int) -> Path:
        return chat_folder(self._database.folder, chat_id)

    def edited(self, chat: Chat) -> bool:
        return is_edited(self._database.folder, chat)

    def _out_of_step(self, db: Db, chat_id: int) -> bool:
        chat = chats.get(db, chat_id)
        return bool(chat.files_stale) or self.edited(chat)

    async def mend(self) -> None:
        """Catch up on whatever a crash, or another process, left unwritten."""
        query = "SELECT id FROM chats WHERE files_stale"
        for (chat_id,) in await self._database.read(lambda db: db.execute(query).fetchall()):
            await self.sync(chat_id)

    async def sync(self, chat_id: int) -> bool:
        """Read a person's edits back, then bring the files up to date. False if that must wait."""
        if not await self._database.read(self._out_of_step, chat_id):
            return True
        async with self._lock:
            try:
                for _ in range(TRIES):
                    if await self._publish(chat_id, *await self._read_back(chat_id)):
                        break
                    await asyncio.sleep(0.05)
                else:
                    return False
            except OSError as error:
                log.warning("files.unwritten", chat_id=chat_id, cause=error.strerror)
                await self._host.trouble(
                    f"files:{chat_id}",
                    f"I cannot write to {self.folder(chat_id)}: {error.strerror}. The memory is safe in the "
                    "database, and the files will follow once the folder is writable.",
                )
                return False
        await self._host.recovered(f"files:{chat_id}", f"The files of chat {chat_id} are up to date again.")
        return True

    async def remove(self, chat_id: int) -> None:
        async with self._lock:
            await asyncio.to_thread(_clear, self.folder(chat_id))

    async def hand_over(self, old_id: int, new_id: int) -> None:
        """Move what people put in a chat's folder to that of its new id. The history is written afresh there."""

        def move(old: Path, new: Path) -> None:
            for path in old.glob("*"):
                if path.name not in (HISTORY, "history"):
                    new.mkdir(exist_ok=True)
                    shutil.move(path, new / path.name)
            _clear(old)

        try:
            async with self._lock:
                await asyncio.to_thread(move, self.folder(old_id), self.folder(new_id))
        except OSError as error:
            await self._host.trouble(
                f"files:{old_id}",
                f"Chat {old_id} is now {new_id}, but I cannot move {self.folder(old_id)}: {error.strerror}. "
                "Its memory is safe. Delete that folder, since no erasure will reach it.",
            )

    async def remove_holding(self, chat_id: int, holds: Callable[[str], bool]) -> None:
        """Remove the files that hold the words and that no sync rewrites, such as an editor's backup copy."""

        def sweep(chat: Chat) -> None:
            folder = self.folder(chat_id)
            ours = {folder / HISTORY, *folder.glob(MONTHS)}
            if not self.edited(chat):
                ours.add(folder / MEMORY)
            for path in filter(Path.is_file, set(folder.rglob("*")) - ours):
                data = path.read_bytes()
                readings = (data.decode(encoding, "replace") for encoding in memory_file.ENCODINGS)
                if any(holds(line) for text in readings for line in text.splitlines()):
                    path.unlink()

        async with self._lock:
            await asyncio.to_thread(sweep, await self._database.read(chats.get, chat_id))

    async def _read_back(self, chat_id: int) -> tuple[str | None, bool]:
        """Returns the stamp of the MEMORY.md that is now accounted for, and whether it was readable."""
        path = self.folder(chat_id) / MEMORY
        chat, stamp = await self._database.read(lambda db: (chats.get(db, chat_id), memory_file.stamp(path)))
        if stamp is None or stamp == chat.file_stamp:
            return stamp, True
        await asyncio.sleep(SAVING_SECONDS)
        try:
            saved = await asyncio.to_thread(memory_file.read, path)
        except (OSError, ValueError) as error:
            cause = "its encoding is damaged" if isinstance(error, UnicodeError) else error
            log.warning("files.unreadable", chat_id=chat_id)
            await self._host.trouble(
                f"unreadable:{chat_id}",
                f"I cannot read {path}: {cause}. No fact was changed and I will not overwrite it. "
                "Save it as UTF-8 text, or delete it to have it written afresh.",
            )
            return stamp, False

        def apply(db: Db) -> None:
            if saved:
                memory_file.apply(db, chat_id, saved)
            chats.mark_files_stale(db, chat_id)
            db.execute("UPDATE chats SET file_stamp = ? WHERE id = ?", (stamp, chat_id))

        if await asyncio.to_thread(memory_file.stamp, path) == stamp:  # Otherwise the editor is still writing.
            await self._database.write(apply)
        return stamp, True

    async def _publish(self, chat_id: int, stamp: str | None, readable: bool) -> bool:
        """False if MEMORY.md was saved again meanwhile, and so has to be read first."""
        chat = await self._database.read(chats.get, chat_id)
        if not chat.files_stale and (stamp == chat.file_stamp or not readable):
            return not readable or not await asyncio.to_thread(self.edited, chat)
        rendered = await self._database.read(render, chat_id, self._zone, all_months=stamp is None)
        await asyncio.to_thread(_write_history, self.folder(chat_id), rendered)
        new_stamp = None
        if readable:
            path = self.folder(chat_id) / MEMORY
            new_stamp = await asyncio.to_thread(
                _replace, path, rendered.memory, lambda: memory_file.stamp(path) == stamp
            )
            if new_stamp is None:
                return False
            await self._host.recovered(f"unreadable:{chat_id}", f"{path} is readable again.")
        await self._database.write(_record, rendered, new_stamp)
        return True


def _record(db: Db, rendered: Rendered, stamp: str | None) -> None:
    chat = rendered.chat
    if stamp:
        query = "UPDATE chats SET file_revision = ?, file_stamp = ? WHERE id = ?"
        db.execute(query, (chat.revision, stamp, chat.id))
    query = "UPDATE chats SET files_stale = 0 WHERE id = ? AND files_stale = ?"
    if db.execute(query, (chat.id, chat.files_stale)).rowcount:
        db.executemany("UPDATE history SET rolled = 1 WHERE id = ?", [(id_,) for id_ in rendered.rolled_ids])


def _clear(folder: Path) -> None:
    """An admin may have linked the folder elsewhere. The link then stays, to an empty folder."""
    for path in folder.glob("*"):
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    if folder.exists() and not folder.is_symlink():
        folder.rmdir()


def _write_history(folder: Path, rendered: Rendered) -> None:
    for name, text in rendered.months.items():
        _replace(folder / "history" / name, text)
    if rendered.all_months:
        for path in folder.glob(MONTHS):
            if path.name not in rendered.months:
                path.unlink()
    _replace(folder / HISTORY, rendered.history)


def _replace(path: Path, text: str, still_wanted: Callable[[], bool] = lambda: True) -> str | None:
    """Swap in new content, asking `still_wanted` at the last moment. Returns the new file's stamp."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    try:
        with draft.open("wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        stamp = memory_file.stamp(draft)
        if not still_wanted():
            return None
        draft.replace(path)
        return stamp
    finally:
        draft.unlink(missing_ok=True)
