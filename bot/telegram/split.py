"""Cuts formatted text into messages that Telegram accepts."""

import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import regex

from memory.text import last_break

MAX_UNITS = 4096
MAX_ENTITIES = 100
# Telegram also caps the total size of a message's entities, so a long address counts as several.
URL_BYTES_PER_ENTITY = 80
# Telegram takes a message made only of other characters for an empty one.
VISIBLE = re.compile(r"[^\s\x00-\x20\u180e\u200b-\u200f\u202a-\u202e\u2800\ufeff\ufffc]")
GRAPHEME = regex.compile(r"\X")


@dataclass(frozen=True)
class Piece:
    """One message. `entities` hold the fields of the Bot API's MessageEntity, in UTF-16 units."""

    text: str
    entities: tuple[dict[str, Any], ...] = ()


class Span(NamedTuple):
    """Formatting over `text[start:end]`; `fields` are an entity's, less offset and length."""

    start: int
    end: int
    fields: dict[str, str]


def split(text: str, spans: Iterable[Span] = ()) -> list[Piece]:
    """Drops only blank space at the cuts. A span that crosses a cut goes on in the next piece."""
    ahead = deque(sorted(spans, key=lambda span: (span.start, -span.end)))
    pieces: list[Piece] = []
    inside: list[Span] = []
    start = 0
    while start < len(text):
        fitting = text[start : start + MAX_UNITS].encode("utf-16-le")[: 2 * MAX_UNITS]
        end = start + len(fitting.decode("utf-16-le", "ignore"))
        room = MAX_ENTITIES - sum(map(_weight, inside))
        for span in ahead:
            room -= _weight(span)
            if room < 0 or span.start >= end:
                end = min(end, span.start)
                break
        if end < len(text):
            end = start + _cut(text[start : end + 1])
        while ahead and ahead[0].start < end:
            inside.append(ahead.popleft())
        if VISIBLE.search(text, start, end):
            pieces.append(_piece(text, start, end, inside))
        inside = [span for span in inside if span.end > end]
        start = end
    return pieces


def _weight(span: Span) -> int:
    return 1 + len(span.fields.get("url", "").encode()) // URL_BYTES_PER_ENTITY


def _cut(window: str) -> int:
    """Where to end a piece, given all that fits and one character more."""
    fits = len(window) - 1
    return last_break(window, 0, fits, ("\n\n", "\n", " ")) or len(window) - len(GRAPHEME.findall(window)[-1]) or fits


def _piece(text: str, start: int, end: int, spans: list[Span]) -> Piece:
    first = end - len(text[start:end].lstrip())
    end = start + len(text[start:end].rstrip())
    # Telegram trims leading space, except where an entity covers it: code keeps its indentation.
    code = [span.start for span in spans if span.fields["type"] == "pre" and span.start <= first < span.end]
    start = max(start, text.rfind("\n", start, first) + 1, *code) if code else first
    entities = []
    for span in spans:
        left, right = max(span.start, start), min(span.end, end)
        if text[left:right].strip():
            place = {"offset": _units(text[start:left]), "length": _units(text[left:right])}
            entities.append({**span.fields, **place})
    return Piece(text[start:end], tuple(entities))


def _units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2
