"""Reads files of one JSON object a line: our own export, and nanobot's history.jsonl."""

from collections.abc import Iterator
from datetime import tzinfo
from hashlib import blake2s
from typing import IO, Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from memory.facts import BY_PEOPLE
from memory.text import one_line
from memory.transfer.notes import moment
from memory.transfer.records import (
    EXPORT_VERSION,
    LATEST_TIME,
    ImportedEntry,
    ImportedFact,
    ImportedMessage,
    Record,
    UnreadableImport,
)

MAX_LINE_CHARACTERS = 20_000_000


def read(file: IO[str], zone: tzinfo) -> Iterator[Record]:
    shapes: dict[str, TypeAdapter[Any]] = {
        "message": TypeAdapter(ImportedMessage),
        "fact": TypeAdapter(ImportedFact),
        "entry": TypeAdapter(ImportedEntry),
    }
    header = None
    with file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), 1):
            if not line.strip():
                continue
            try:
                fields = {**from_json(line)}
                if fields.get("type") == "remembot-export":
                    header = _checked(fields)
                    continue
                if header is None:
                    text, at = one_line(fields["content"]), moment(fields["timestamp"], zone)
                    text = text if at else f"[{fields['timestamp']}] {text}"
                    fields = {"type": "entry", "text": text, "at": at}
                fields["type"] = fields["type"].strip().lower()
                if fields["type"] not in shapes or fields.get("retired"):
                    continue
                if header and not fields.get("origin"):
                    said = repr((header.get("chat_id"), *map(fields.get, ("at", "speaker_id", "text"))))
                    fields["origin"] = f"rb:{blake2s(said.encode(), digest_size=8).hexdigest()}"
                fields = {"at": None, "speaker_id": None, **fields, "speaker": fields.get("speaker") or ""}
                fields["pinned"] = fields.get("source") in BY_PEOPLE
                record = shapes[fields["type"]].validate_python(fields)
                if not 0 <= (record.at or 0) < LATEST_TIME:
                    raise ValueError("the time is out of range")
            except (ValueError, TypeError, KeyError, AttributeError) as error:
                field = error.errors()[0]["loc"][0] if isinstance(error, ValidationError) else None
                fault = f'has a missing or wrong "{field}"' if field else "is cut off or damaged"
                raise UnreadableImport(f"Line {number} {fault}. Mend or remove it, or export again.") from error
            if record.text.strip():
                yield record


def _checked(header: dict[str, Any]) -> dict[str, Any]:
    if int(header["version"]) > EXPORT_VERSION:
        raise UnreadableImport("This export was made by a newer Remembot. Upgrade, then import it again.")
    return header
