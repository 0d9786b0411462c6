"""The catalog's records."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any


class CatalogError(Exception):
    """A bad model setting or models.toml. The message is one line with the cause and the remedy."""


@dataclass(frozen=True, kw_only=True)
class Gateway:
    name: str
    protocol: str
    base_url: str = field(repr=False)
    base_variable: str
    key_variable: str
    key: str = field(repr=False)
    is_set_up: bool


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One model on one gateway. Token prices are in USD per million, and time limits in seconds."""

    id: str
    label: str
    tier: str
    gateway: str
    model: str
    description: str = ""
    fallback: str | None = None
    hidden: bool = False
    kind: str = "chat"
    vision: bool = False
    input_price: float | None = None
    output_price: float | None = None
    cache_read_price: float | None = None
    cache_write_price: float | None = None
    minute_price: float | None = None
    context: int = 32_000
    request_limit: int | None = None
    max_tokens: int = 4096
    retires: date | None = None
    start_limit: float | None = None
    silence_limit: float | None = None
    time_limit: float | None = None
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)

    @property
    def window(self) -> int:
        """Tokens that a whole request may have, its answer included."""
        return min(self.context, self.request_limit or self.context)

    @property
    def target(self) -> str:
        """What is really called, and so what is visited and rested: several entries may share it."""
        return f"{self.gateway}/{self.model}"
