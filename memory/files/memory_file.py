"""MEMORY.md: its format, and how a person's edits to it become changes to the facts."""

import re
import time
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from memory import chats, facts, state
from memory.chats import Chat
from memory.database import Db
from memory.facts import Fact
from memory.text import decode, one_line

MAX_BYTES = 5_000_000
# What editors save in. One accented word is too little to tell rarer code pages from Windows-1252.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1251", "gb18030")
_MARK = re.compile(r"^[ \t]*<!--\s*revision\s+(\d{1,15})", re.IGNORECASE | re.MULTILINE)
_BULLET = re.compile(r"\s*(?:[-*+•]|\d{1,3}[.)])(?:\s+|$)|-(?=[^\W\d])")
_COMMENT = re.compile(r"^[ \t]*<!--(?:(?!<!--).)*?-->", re.DOTALL | re.MULTILINE)
_NOT_A_FACT = re.compile(r"\s*+(?:#+(?:\s.*)?|<!--.*|[-=*_\s]*)")


@dataclass(frozen=True, kw_only=True)
class Saved:
    revision: int | None
    texts: list[str]


def render(chat: Chat, current: list[Fact]) -> str:
    return (
        f"# Memory of {name(chat)}\n"
        f"<!-- revision {chat.revision}. Add, change or remove bullets freely, but keep this line. -->\n\n"
    ) + "".join(f"- {fact.text}\n" for fact in current)


def name(chat: Chat) -> str:
    return one_line(f"{chat.title} (chat {chat.id})" if chat.title else f"chat {chat.id}")


def stamp(path: Path) -> str | None:
    """Differs after any save. None if there is no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return f"{status.st_ino}:{status.st_mtime_ns}:{status.st_size}"


def read(path: Path) -> Saved | None:
    with path.open("rb") as file:
        return parse(file.read(MAX_BYTES + 1))


def parse(data: bytes) -> Saved | None:
    """None for an empty file. Raises ValueError for one that cannot be read."""
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES // 1_000_000} MB")
    content = "\n".join(decode(data, ENCODINGS).splitlines())
    if "\0" in content:
        raise ValueError("it is not a text file")
    if not content.strip():
        return None
    texts: list[str] = []
    in_bullet = False
    for line in _COMMENT.sub("", content).splitlines():
        if (bullet := _BULLET.match(line)) and line[bullet.end() :].strip():
            texts.append(line[bullet.end() :])
            in_bullet = True
        elif _NOT_A_FACT.fullmatch(line):
            in_bullet = False
        elif in_bullet and line[0].isspace():
            texts[-1] += line
        else:
            texts.append(line)
    mark = _MARK.search(content)
    return Saved(revision=int(mark[1]) if mark else None, texts=[one_line(text) for text in texts])


def apply(db: Db, chat_id: int, saved: Saved) -> None:
    """Apply only how the file differs from the revision it was opened at, so that later facts stay."""
    chat = chats.get(db, chat_id)
    revision = chat.file_revision if saved.revision is None else saved.revision
    base = facts.as_of(db, chat_id, revision) if revision <= chat.revision else []
    written = set(saved.texts)
    unchanged = {form for fact in base for form in _forms(fact.text)}
    removed = {fact.text for fact in base if written.isdisjoint(_forms(fact.text))}
    erased = {mark for mark, at in state.starting_with(db, f"erased:{chat_id}:").items() if int(at) > revision}
    added = [text for text in saved.texts if text not in unchanged and _fingerprint(text) not in erased]
    now = time.time()
    facts.change(
        db,
        chat_id,
        "file",
        add=[Fact(text=text, at=now, source="file") for text in added],
        retire=[fact.id for fact in facts.current(db, chat_id) if fact.text in removed],
    )


def note_erased(db: Db, chat_id: int, texts: Iterable[str], revision: int) -> None:
    """So that a copy of the file from before `revision`, still open in an editor, cannot bring them back."""
    for text in texts:
        state.put(db, f"erased:{chat_id}:{_fingerprint(text)}", str(revision))


def _fingerprint(text: str) -> str:
    """Sixteen bits: enough to tell a few lines apart, and too few to recover one."""
    return f"{zlib.crc32(text.encode()) & 0xFFFF:04x}"


def _forms(text: str) -> tuple[str, ...]:
    """As written, and as garbled by saving or opening it as Windows-1252, which nobody means as an edit."""
    garbled = (text.encode("cp1252", "replace"), text.encode())
    return text, *(one_line(data.decode("cp1252", "replace")) for data in garbled)
