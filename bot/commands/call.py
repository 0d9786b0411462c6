"""What a command's handler is given, and the checks and paging that handlers share."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from bot import access
from bot.app import App
from bot.mail.channel import Channel, Refused
from bot.mail.inbox import Incoming, Pending
from bot.mail.intake import MANAGERS_ONLY
from bot.mail.outbox import Button
from memory import Chat, chats


@dataclass(frozen=True, kw_only=True)
class Call:
    app: App
    channel: Channel
    item: Pending

    @property
    def incoming(self) -> Incoming:
        return self.item.incoming

    @property
    def chat_id(self) -> int:
        return self.item.scope.chat_id

    @property
    def text(self) -> str:
        return self.incoming.text

    @property
    def verb(self) -> str:
        return "".join(self.text.lower().split()[:1])

    def number(self, position: int = -1) -> int | None:
        """The word at `position`, if it is a whole number."""
        words = self.text.split()
        word = words[position] if -len(words) <= position < len(words) else ""
        return int(word) if re.fullmatch(r"-?[0-9]{1,18}", word) else None

    def pressed(self, verb: str) -> bool:
        """Typing a button's words does not count: "/forget erase" is about the word "erase"."""
        return self.incoming.pressed and self.verb == verb

    async def chat(self) -> Chat:
        return await self.app.database.read(chats.get, self.chat_id)

    async def zone(self) -> ZoneInfo:
        return (await self.chat()).zone(self.app.settings.timezone)

    async def is_admin(self) -> bool:
        return await self.app.database.read(access.is_admin, self.app.settings, self.incoming.user_id)

    async def require_admin(self) -> None:
        """What admins see is about other chats, so it is never shown in a group."""
        if not await self.is_admin():
            raise Refused("Only this bot's admins can do that.")
        if self.incoming.in_group:
            raise Refused("Ask me that in our private chat.")

    async def require_manager(self) -> None:
        incoming = self.incoming
        if incoming.in_group and not await self.channel.manages(self.chat_id, incoming.user_id):
            raise Refused(MANAGERS_ONLY)


@dataclass(frozen=True, kw_only=True)
class Page:
    indexes: range
    text: str
    buttons: list[Button]


def paged(lines: Sequence[str], number: int | None, command: str, *, size: int = 15, length: int = 2500) -> Page:
    """Page `number` (from 1) of `lines`, with buttons that give `command` and a neighbouring number."""
    starts, used = [0], 0
    for index, line in enumerate(lines):
        if index > starts[-1] and (index - starts[-1] == size or used + len(line) > length):
            starts.append(index)
            used = 0
        used += len(line) + 1
    page = min(max(number or 1, 1), len(starts))
    indexes = range(starts[page - 1], [*starts, len(lines)][page])
    footer = [f"\nPage {page} of {len(starts)}"] * (len(starts) > 1)
    turns = [("‹ Previous", page - 1), ("Next ›", page + 1)]
    return Page(
        indexes=indexes,
        text="\n".join([*lines[indexes.start : indexes.stop], *footer]),
        buttons=[(label, f"{command} {to}") for label, to in turns if 1 <= to <= len(starts)],
    )


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
