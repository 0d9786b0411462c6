"""What memory needs from the program that runs it."""

from dataclasses import dataclass
from typing import Protocol
from zoneinfo import ZoneInfo

from catalog import MEMORY, Entry, Policy


class Host(Protocol):
    async def trouble(self, incident: str, text: str) -> None:
        """Tell the admins, unless they have been told of this incident."""

    async def recovered(self, incident: str, text: str) -> None:
        """Tell the admins, if they were told of this incident."""

    async def over_budget(self, payer: int | None) -> bool: ...

    async def memory_route(self) -> list[Entry]: ...


@dataclass(frozen=True, kw_only=True)
class Options:
    zone: ZoneInfo
    idle_seconds: float = 1800
    keep_seconds: float | None = None
    """How long consolidated messages stay in the archive; None for ever."""
    policy: Policy = MEMORY
    first_pause: float = 5
    """Seconds before a failed job's second walk. Each later pause is twice as long."""
