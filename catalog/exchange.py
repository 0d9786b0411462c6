"""What callers give a walk, and what they get back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from catalog.models.entries import Entry

Json = Mapping[str, Any]
T = TypeVar("T")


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


@dataclass(frozen=True)
class Answer(Generic[T]):
    value: T
    entry: Entry


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """One request to one model. The cost is in USD, and 0 where the price is unknown."""

    purpose: str
    entry: Entry
    outcome: str
    seconds: float
    tokens_in: int
    tokens_out: int
    cost: float
    payer: int | None
    remedy: str | None = None
    """A sentence for admins, if only the operator can mend this failure."""
    status: int | None = None
    """A refusal's HTTP status, as litellm reports it."""


class NoModelAnswered(Exception):
    """`outcomes` has each model's last outcome; `retry_after` is the shortest wait that one asked for.

    `answered_wrongly` says that the request itself is the trouble, and that waiting will not help.
    """

    def __init__(
        self, outcomes: tuple[str, ...], answered_wrongly: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(", ".join(outcomes) or "no model is set up")
        self.outcomes = outcomes
        self.answered_wrongly = answered_wrongly
        self.retry_after = retry_after
