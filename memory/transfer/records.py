"""What an import brings, whichever program wrote the file. Times are Unix seconds."""

from dataclasses import dataclass
from typing import Literal


class UnreadableImport(Exception):
    """The message is one line with the cause and the remedy."""


@dataclass(frozen=True)
class ImportedMessage:
    role: Literal["user", "assistant", "document"]  # a forward is a document: not its sender's words
    speaker: str
    speaker_id: int | None
    text: str
    at: float
    origin: str  # the same in every export of this message, and different across chats


@dataclass(frozen=True)
class ImportedFact:
    text: str
    at: float | None
    pinned: bool = False  # a person wrote it, so it goes first in the prompt and is not tidied


@dataclass(frozen=True)
class ImportedEntry:
    text: str
    at: float | None


Record = ImportedMessage | ImportedFact | ImportedEntry

EXPORT_VERSION = 1
# The start of the year 9000. A later time could not be shown as a date in every zone.
LATEST_TIME = 221_845_392_000
