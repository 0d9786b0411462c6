"""How patient a walk is."""

from dataclasses import dataclass, replace


@dataclass(frozen=True, kw_only=True)
class Policy:
    """Times are in seconds. An entry's own time limits replace these."""

    purpose: str
    pauses: tuple[float, ...]
    """Before each retry of one model."""
    time_limit: float
    """For one model, retries included."""
    silence_limit: float = 10
    """For a stream to show a sign of life."""
    lone_silence_limit: float = 60
    """The same when there is no other model to turn to. A local server may first have to load its own."""
    streams: int = 8
    """With this many open, a reply arrives whole, unless its model is short of streams to watch it by."""
    longest_wait: float = 2
    """A longer Retry-After moves on at once."""
    rest: float = 120
    """For a model that timed out or kept failing."""
    background: bool = False
    """Nobody is waiting: skip resting models, and keep a 429's rest from chat."""
    give_way: float = 0
    """The longest wait for chat requests that share the model's quota."""


CHAT = Policy(purpose="chat", pauses=(1,), time_limit=180)
CROWD = replace(CHAT, streams=0)
MEMORY = Policy(purpose="memory", pauses=(1, 2, 4), time_limit=30, longest_wait=20, background=True, give_way=10)
SPEECH = Policy(purpose="speech", pauses=(1,), time_limit=60)
KEY_CHECK = Policy(purpose="check", pauses=(), time_limit=20)
