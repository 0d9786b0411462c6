"""What callers give a walk, and what they get back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Json = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Request:
    """A chat request in OpenAI's format, whatever the gateway's protocol."""

    messages: Sequence[Json]
    tools: Sequence[Json] = ()
    forced_tool: str | None = None
    stable_messages: int = 0
    """How many leading messages the next request will repeat; they are marked for the provider's cache."""


@dataclass(frozen=True, kw_only=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """As the model wrote them: not yet known to be JSON."""


@dataclass(frozen=True, kw_only=True)
class Reply:
    text: str
    """Visible text, without reasoning."""
    tool_calls: tuple[ToolCall, ...] = ()
    cut_off: bool = False
    """The model ran into its output limit."""
    message: Json
    """The reply as an assistant message, to send back with tool results. Any model accepts it."""


class WrongAnswer(Exception):
    """Raised by a caller's `accept` when a reply is not what was asked for. Never quotes the reply."""
