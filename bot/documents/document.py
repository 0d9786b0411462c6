"""What reading a file gives, and its limits."""

from dataclasses import dataclass

MAX_BYTES = 20 * 1024 * 1024  # the most that Telegram lets a bot download
MAX_PAGES = 5_000
MAX_CHARACTERS = 5_000_000
MAX_UNPACKED_BYTES = 100 * 1024 * 1024  # of a DOCX's XML
MAX_MEMORY_BYTES = 1024 * 1024 * 1024
MAX_SECONDS = 30

DAMAGED = "That file seems to be damaged. Please save or export it again and send the new copy."
EMPTY = "That file has no text in it. Please check that you sent the right one."
EXPANDS = "That file expands to far more than I can read. Please send just the part you need, as text."
LOCKED = "That file is protected by a password. Please send a copy without one."


class Unreadable(Exception):
    """The message tells the sender what is wrong with the file and what to do about it."""


@dataclass(frozen=True)
class Part:
    label: str  # "page 200" in a PDF, "part 3" elsewhere
    text: str


@dataclass(frozen=True)
class Document:
    parts: tuple[Part, ...]  # in order; at least one, and none blank
