"""Recognises a file to import and reads it as records."""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from datetime import tzinfo
from pathlib import Path, PurePosixPath
from typing import IO

from memory.files import memory_file
from memory.text import decode
from memory.transfer import json_lines, notes, telegram_export
from memory.transfer.records import ImportedFact, Record, UnreadableImport

MAX_NOTES_BYTES = 50 * 1024 * 1024
EXPORT_MEMBER = "remembot.jsonl"
ACCEPTED = "Telegram's result.json, a Remembot export, MEMORY.md, USER.md, HISTORY.md or history.jsonl"


def read_records(path: Path, zone: tzinfo, progress: Callable[[int], None]) -> Iterator[Record]:
    """The file's records in order. JSON of any size is read in bounded memory.

    `zone` is for times that carry none. `progress` gets the bytes read since its last call, which add
    up to the file's size. UnreadableImport may come after some records, as when the file is cut off.
    """
    try:
        size, told = path.stat().st_size, 0
        with path.open("rb") as file:
            for number, record in enumerate(_records(file, path.name, zone)):
                if number % 100 == 0 and (position := file.tell()) > told:
                    progress(position - told)
                    told = position
                yield record
        progress(size - told)
    except OSError as error:
        raise UnreadableImport(f"Cannot read {path}: {error.strerror}. Name {ACCEPTED}.") from error
    except UnicodeError as error:
        raise UnreadableImport("The file is not valid UTF-8. Export it again, or save it so.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise UnreadableImport("The zip is cut off or damaged. Download or export it again.") from error


def _records(file: IO[bytes], name: str, zone: tzinfo) -> Iterator[Record]:
    head = file.read(4096)
    file.seek(0)
    if head.startswith(b"PK\x03\x04"):
        yield from _zipped(file, zone)
        return
    encoding = json.detect_encoding(head)
    start = head.decode(encoding, "ignore").lstrip()
    if re.match(r'\{.*"(remembot-export|cursor|timestamp)"', start) and '"messages"' not in start.split("\n")[0]:
        yield from json_lines.read(io.TextIOWrapper(file, encoding), zone)
    elif start.startswith("{"):
        yield from telegram_export.read(file, encoding, zone)
    elif start.lower().startswith(("<!doctype html", "<html")):
        raise UnreadableImport("This is an HTML export. Export the chat again with JSON as the format.")
    else:
        yield from _notes(file.read(MAX_NOTES_BYTES + 1), name.lower(), zone)


def _zipped(file: IO[bytes], zone: tzinfo) -> Iterator[Record]:
    with zipfile.ZipFile(file) as archive:
        found = [one for one in archive.infolist() if PurePosixPath(one.filename.lower()).name == EXPORT_MEMBER]
        if len(found) != 1:
            raise UnreadableImport(f"The zip must hold one {EXPORT_MEMBER}. Unpack it and name {ACCEPTED}.")
        if found[0].flag_bits & 1:
            raise UnreadableImport("The zip has a password. Unpack it first.")
        yield from json_lines.read(io.TextIOWrapper(archive.open(found[0]), "utf-8-sig"), zone)


def _notes(data: bytes, name: str, zone: tzinfo) -> Iterator[Record]:
    if len(data) > MAX_NOTES_BYTES:
        raise UnreadableImport(f"A file of notes may be {MAX_NOTES_BYTES >> 20} MB at most. Split it.")
    try:
        if b"<!-- revision " in data[:1000] and (ours := memory_file.parse(data)):
            return (ImportedFact(text, None) for text in ours.texts)
        lines = notes.lines_of(decode(data))
    except ValueError as error:
        raise UnreadableImport(f"Cannot read the file as text. Name {ACCEPTED}.") from error
    content = [line for line in lines if line.strip() and not notes.HEADING.match(line)]
    if not any(lines) or name.endswith((".json", ".jsonl")):
        raise UnreadableImport("The file is empty or does not start as an export does. Export it again.")
    if "history" in name or (content and notes.STAMP.match(content[0])):
        return notes.entries(lines, zone)
    if "memory" in name or "user" in name or "§" in content or all(map(notes.BULLET.match, content)):
        return notes.facts(lines)
    raise UnreadableImport(f"Cannot tell what this file holds. Name {ACCEPTED}, or rename it to one.")
