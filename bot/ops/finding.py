"""What one of the doctor's checks found."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    level: Literal["ok", "warn", "FAIL"]
    """FAIL is for what keeps the bot from chatting or from remembering."""
    text: str
    """Unless the level is ok, it names the remedy."""
