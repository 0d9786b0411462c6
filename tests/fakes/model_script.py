"""What the fake model server saw, and the behaviours that a test can script."""

import asyncio
import json
from dataclasses import dataclass, field


@dataclass
class Message:
    """One message in any protocol. The role is system, user, assistant or tool."""

    role: str
    text: str = ""
    images: list[str] = field(default_factory=list)  # base64
    tool_calls: list[tuple[str, str]] = field(default_factory=list)  # (id, name)
    answers: str | None = None  # the id of the call that a tool result belongs to


@dataclass
class Call:
    """One request. The route is chat, responses, anthropic, gemini, transcription or (gemini_)embeddings."""

    gateway: str
    route: str
    model: str
    body: dict
    messages: list[Message] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)
    forced: bool = False
    stream: bool = False
    max_tokens: int = 0
    tokens: int = 0  # in the prompt, tools included
    key: str = ""
    status: int | None = None  # None until answered
    abandoned: bool = False  # the client closed the connection before the answer ended

    @property
    def text(self):
        """All the messages' text."""
        return "\n".join(message.text for message in self.messages)

    @property
    def last(self):
        """The last message's text."""
        return self.messages[-1].text

    @property
    def images(self):
        return [image for message in self.messages for image in message.images]

    def is_for(self, model):
        """Whether `model` is the provider's name for this call's model, or the last part of it."""
        return model in (self.model, self.model.rpartition("/")[2])


@dataclass
class Say:
    text: str | None = ""
    calls: tuple[tuple[str, str], ...] = ()  # (name, arguments as JSON text)
    reasoning: str = ""  # sent in the protocol's own field, signed where the protocol signs it
    cut_off: bool = False
    pause: float = 0  # seconds between words
    drop_after: int | None = None  # close the connection after this many words
    usage: bool = True
    vectors: list[list[float]] | None = None


@dataclass
class Fail(Exception):
    status: int
    message: str = "Something went wrong"
    code: str | None = None
    retry_after: float | None = None
    failed_generation: str | None = None
    in_stream: bool = False  # as an event in a 200 stream, if a stream was asked for
    html: bool = False


@dataclass
class Hang:
    """`await hang.reached.wait()` for the request to arrive; `hang.release()` to answer it."""

    then: object = None
    reached: asyncio.Event = field(default_factory=asyncio.Event)
    released: asyncio.Event = field(default_factory=asyncio.Event)

    def release(self):
        self.released.set()


def say(text, *, pause=0, **more):
    """Answer with text (or transcribe as it), `pause` seconds a word."""
    return Say(text, pause=pause, **more)


def call_tool(name, arguments=None, /, **fields):
    """Call a tool with keyword arguments, or with `arguments`: any JSON value, or a string sent as it is."""
    value = fields if arguments is None else arguments
    return Say(None, ((name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)),))


def save_memory(history_entry="Talked about a few things.", memory_update=(), obsolete=()):
    return call_tool("save_memory", history_entry=history_entry, memory_update=[*memory_update], obsolete=[*obsolete])


def cut_arguments(name="save_memory", *, admitted=True):
    """A call whose JSON stops midway; the finish reason says so only if `admitted`."""
    arguments = '{"history_entry": "Talked about bees.", "memory_update": ["Keeps bees", "Lives in Po'
    return Say(None, ((name, arguments),), cut_off=admitted)


def empty():
    return Say(None)


def drop(text="This answer breaks off before it gets to the point", *, after=5, pause=0):
    """Close the connection after some words of a stream, or halfway through a whole answer."""
    return Say(text, drop_after=after, pause=pause)


def error(status, message="Something went wrong", *, code=None, retry_after=None):
    return Fail(status, message, code, retry_after)


def tool_use_failed(failed_generation="I will save that now.", *, in_stream=False):
    message = "Failed to call a function. Please adjust your prompt. See 'failed_generation' for details."
    return Fail(400, message, "tool_use_failed", failed_generation=failed_generation, in_stream=in_stream)


def html_404():
    return Fail(404, html=True)


def hang(then=None):
    """Send nothing until released, then do `then` (the default behaviour if None)."""
    return Hang(then)
