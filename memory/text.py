"""Small tools for text that people and models wrote."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, tzinfo
from typing import TypeVar

from catalog import estimate_tokens, storable

T = TypeVar("T")

BREAKS = ("\n\n", "\n", ". ", "。", "? ", "! ", " ")

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_MARKUP = re.compile('[<>"]')


def decode(data: bytes, encodings: Sequence[str] | None = None) -> str:
    """A text file's content, in whichever encoding it was saved. Raises ValueError if it is not text."""
    import chardet  # Slow to import, and most commands read no such file.

    encoding = chardet.detect(data, max_bytes=len(data) or 1, prefer_superset=True, include_encodings=encodings)[
        "encoding"
    ]
    if encoding is None:
        raise ValueError("it is not a text file")
    return data.decode(encoding)


def one_line(text: str) -> str:
    return " ".join(_CONTROLS.sub(" ", storable(text)).split())


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def last_break(text: str, start: int, limit: int, marks: Sequence[str] = BREAKS) -> int | None:
    """Where to end `text[start:limit]`: after the first kind of mark that its second half has."""
    for mark in marks:
        if (found := text.rfind(mark, (start + limit) // 2, limit)) >= 0:
            return found + len(mark)
    return None


def cuts(text: str, length: int) -> Iterator[tuple[int, int]]:
    """Offsets of parts that cover the text, each of `length` characters at most."""
    start = 0
    while len(text) - start > length:
        stop = last_break(text, start, start + length) or start + length
        yield start, stop
        start = stop
    yield start, len(text)


def head(text: str, tokens: int) -> str:
    """As much of the start of `text` as fits in `tokens`."""
    text = text[: max(tokens, 0) * 8]
    while text and (size := estimate_tokens(text)) > tokens:
        text = text[: len(text) * tokens // size]
    return text


def fitting(items: Iterable[T], tokens: int, text: Callable[[T], str]) -> list[T]:
    """The leading items whose texts, a line each, fit in `tokens`."""
    taken = []
    for item in items:
        tokens -= estimate_tokens(text(item)) + 1
        if tokens < 0:
            break
        taken.append(item)
    return taken


def fence(tag: str, text: str, **attributes: str) -> str:
    """Mark `text` as data in a prompt. Nothing in it can close the tag or open another like it."""
    inside = re.sub(rf"<(?=\s*+/?\s*+{tag})", "‹", text, flags=re.IGNORECASE)
    described = "".join(f' {name}="{_MARKUP.sub("", one_line(text))}"' for name, text in attributes.items())
    return f"<{tag}{described}>\n{inside}\n</{tag}>"


def stamp(at: float, zone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(at, zone):%Y-%m-%d %H:%M}"


def day(at: float, zone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(at, zone):%Y-%m-%d}"


def zone_name(zone: tzinfo) -> str:
    """IANA's names for plain offsets have the sign the other way round, which misleads people and models."""
    return str(zone).replace("Etc/GMT-", "UTC+").replace("Etc/GMT+", "UTC-")


def moment(at: float, zone: tzinfo) -> str:
    """With the weekday, which models need to resolve "on Friday" and cannot work out."""
    return f"{datetime.fromtimestamp(at, zone):%a %Y-%m-%d %H:%M}"
