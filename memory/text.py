"""Small tools for text that people and models wrote."""

from collections.abc import Sequence
from datetime import datetime, tzinfo

import chardet


def decode(data: bytes, encodings: Sequence[str] | None = None) -> str:
    """A text file's content, in whichever encoding it was saved. Raises ValueError if it is not text."""
    encoding = chardet.detect(data, include_encodings=encodings)["encoding"]
    if encoding is None:
        raise ValueError("it is not a text file")
    return data.decode(encoding)


def one_line(text: str) -> str:
    return " ".join(text.split())


def stamp(at: float, zone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(at, zone):%Y-%m-%d %H:%M}"


def day(at: float, zone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(at, zone):%Y-%m-%d}"
