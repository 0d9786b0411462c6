"""One request to one model, through litellm. Every way in which it can fail is a Failure."""

import asyncio
import copy
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from catalog.exchange import Reply, Request
from catalog.models.entries import Entry, Gateway
from catalog.text import VisibleText, estimate_tokens, storable
from catalog.wire import library, messages
from catalog.wire.failures import Failure, translated


@dataclass(eq=False)
class Meter:
    """What a request has used so far."""

    estimated_in: int = 0
    written: list[str] = field(default_factory=list)
    audio_seconds: float = 0
    heard_at: float = 0
    """When the model last sent something, on the monotonic clock; 0 until it has."""
    usage: Any = None

    def hear(self, usage: Any = None) -> None:
        self.heard_at, self.usage = time.monotonic(), usage or self.usage

    def read(self, entry: Entry, *, unanswered_counts: bool) -> tuple[int, int, float]:
        """Tokens in, tokens out and USD; estimated where the provider did not say."""
        if not (self.heard_at or unanswered_counts):
            return 0, 0, 0
        tokens_in = getattr(self.usage, "prompt_tokens", 0) or self.estimated_in
        tokens_out = getattr(self.usage, "completion_tokens", 0) or estimate_tokens("".join(self.written))
        cost = tokens_in * (price := entry.input_price or 0) + tokens_out * (entry.output_price or 0)
        details = getattr(self.usage, "prompt_tokens_details", None)
        for name, other in (("cached", entry.cache_read_price), ("cache_creation", entry.cache_write_price)):
            cost += (getattr(details, f"{name}_tokens", 0) or 0) * ((other or price) - price)
        return tokens_in, tokens_out, cost / 1e6 + self.audio_seconds / 60 * (entry.minute_price or 0)


def _arguments(entry: Entry, gateway: Gateway) -> dict[str, Any]:
    prefix = gateway.protocol
    if prefix == "responses":
        prefix = "openai/responses" if entry.kind == "chat" else "openai"
    return copy.deepcopy(dict(entry.options)) | {
        "model": f"{prefix}/{entry.model}",
        "api_base": gateway.base_url,
        # Given no key, litellm would send this gateway one from the environment.
        "api_key": gateway.key or "no-key",
        "max_retries": 0,
        # The chain keeps the time. litellm makes a new client for each value of this.
        "timeout": 3600,
        "drop_params": True,
    }


def chat_arguments(entry: Entry, gateway: Gateway, request: Request, max_tokens: int, *, force: bool) -> dict[str, Any]:
    arguments = _arguments(entry, gateway)
    arguments |= {"messages": messages.shaped(request, entry, gateway.protocol), "max_tokens": max_tokens}
    if gateway.protocol == "openai":
        # Else litellm picks /responses by the model's name, and most servers have no such route.
        arguments["_skip_responses_api_bridge"] = True
    if request.tools:
        arguments["tools"] = copy.deepcopy(list(request.tools))
    if request.forced_tool:
        named = {"type": "function", "function": {"name": request.forced_tool}}
        arguments["tool_choice"] = named if force else "auto"
    return arguments


def _ran_out(choice: Any) -> bool:
    # Beside a tool call, litellm replaces Gemini's reason with "tool_calls".
    native = (getattr(choice, "provider_specific_fields", None) or {}).get("native_finish_reason")
    return choice.finish_reason == "length" or native == "MAX_TOKENS"


async def complete(entry: Entry, arguments: dict[str, Any], meter: Meter) -> Reply:
    with translated():
        response = await library.loaded().acompletion(**arguments)
        meter.hear(getattr(response, "usage", None))
        choice = response.choices[0]
        raw = choice.message.model_dump(exclude_none=True)
    reply = messages.reply_from(raw, entry, cut_off=_ran_out(choice))
    meter.written += [raw.get("content", ""), *(call.arguments for call in reply.tool_calls)]
    return reply


async def stream(
    entry: Entry, arguments: dict[str, Any], meter: Meter, on_text: Callable[[str], None], silence: float
) -> Reply:
    """Raises TimeoutError after `silence` seconds without a chunk, or if the stream does not start."""
    clock, draft = asyncio.get_running_loop().time, _Draft(meter, on_text)
    async with asyncio.timeout(entry.start_limit or silence) as limit:
        with translated():
            chunks = await library.loaded().acompletion(
                **arguments, stream=True, stream_options={"include_usage": True}
            )
        try:
            while not draft.complete:
                limit.reschedule(clock() + silence)
                with translated("cut" if meter.heard_at else "unavailable"):
                    chunk = await anext(chunks, None)
                if chunk is None:
                    break
                draft.add(chunk)
        finally:
            await chunks.aclose()
    reply = messages.reply_from(draft.message(), entry, cut_off=draft.cut_off)
    draft.show(reply.text)
    return reply


class _Draft:
    """A streamed reply so far."""

    def __init__(self, meter: Meter, on_text: Callable[[str], None]) -> None:
        self.cut_off = self.complete = self._finished = False
        self._meter, self._on_text = meter, on_text
        self._visible, self._shown, self._shown_at = VisibleText(), "", 0
        self._content: list[str] = []
        self._other_chunks: list[Any] = []

    def add(self, chunk: Any) -> None:
        self._meter.hear(usage := getattr(chunk, "usage", None))
        # litellm holds the usage back for a last chunk. Asked for more, it would rebuild the reply for its logs.
        self.complete = self._finished and usage is not None
        for choice in chunk.choices:
            delta = choice.delta
            self.cut_off |= _ran_out(choice)
            self._finished |= bool(choice.finish_reason)
            self._meter.written += [delta.content or "", getattr(delta, "reasoning_content", None) or ""]
            self._meter.written += [call.function.arguments or "" for call in delta.tool_calls or ()]
            if delta.tool_calls or any(getattr(delta, name, None) for name in messages.PRIVATE_FIELDS):
                self._other_chunks.append(chunk)
            if delta.content:
                self._content.append(delta.content)
                self._visible.feed(delta.content)
        # Each showing copies the whole text, so the longer that is, the more must have changed.
        if abs(self._visible.length - self._shown_at) > self._shown_at // 200:
            self._shown_at = self._visible.length
            self.show(storable(self._visible.text))

    def show(self, text: str) -> None:
        if text and text != self._shown:
            self._shown = text
            self._on_text(text)

    def message(self) -> dict[str, Any]:
        message = {}
        if any(chunk.choices[0].delta.tool_calls for chunk in self._other_chunks):
            with translated("cut"):
                whole = library.loaded().stream_chunk_builder(self._other_chunks)
                message = whole.choices[0].message.model_dump(exclude_none=True)
        return message | {"content": "".join(self._content)}


async def transcribe(entry: Entry, gateway: Gateway, audio: bytes, file_name: str, meter: Meter) -> str:
    # Providers go by the suffix, and Groq does not know Telegram's name for Ogg.
    suffix = PurePath(file_name).suffix.lower().replace(".oga", ".ogg")
    with translated():
        response = await library.loaded().atranscription(file=(f"audio{suffix}", audio), **_arguments(entry, gateway))
        meter.hear()
        return storable(response.text or "").strip()


async def embed(entry: Entry, gateway: Gateway, texts: Sequence[str], meter: Meter) -> list[list[float]]:
    with translated():
        response = await library.loaded().aembedding(
            input=list(texts), encoding_format="float", **_arguments(entry, gateway)
        )
        meter.hear(response.usage)
        vectors = [list(item["embedding"]) for item in sorted(response.data, key=lambda item: item["index"])]
    if len(vectors) != len(texts) or len({len(vector) for vector in vectors}) != 1 or not vectors[0]:
        raise Failure("wrong_answer")
    return vectors
