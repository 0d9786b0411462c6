"""What turns and commands need from a front end, Telegram or the terminal."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from bot.mail.inbox import Pending
from memory import Scope

TERMINAL = 0
"""The id of the terminal's chat and of its user, who counts as an admin."""


class Refused(Exception):
    """What was asked cannot be done. The message says why and what to do, and is shown in the chat."""


@dataclass(kw_only=True)
class Preview:
    show: Callable[[str], None] | None
    """Takes the whole reply so far. None where replies are not streamed."""
    message_id: int | None = None
    """A real message that the preview left behind, for the reply to replace."""


class Channel(Protocol):
    def serves(self, chat_id: int) -> bool: ...

    def preview(self, item: Pending) -> AbstractAsyncContextManager[Preview]:
        """Show that a reply is on its way. Nothing more of it is shown once the block has ended."""

    async def download(self, file_id: str) -> bytes:
        """Raises Refused."""

    async def send_file(self, scope: Scope, path: Path) -> None:
        """Raises Refused."""

    async def manages(self, chat_id: int, user_id: int) -> bool:
        """Whether the user is an administrator of the group."""
