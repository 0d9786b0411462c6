"""The task layer for chat models: fits a request to a model, and checks what comes back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic

from catalog.chain.health import Health
from catalog.chain.policy import Policy
from catalog.chain.streams import Streams
from catalog.exchange import Reply, Request, T, WrongAnswer
from catalog.models.entries import Entry, Gateway
from catalog.text import strip_reasoning
from catalog.wire import calls, messages
from catalog.wire.failures import Failure
from catalog.wire.recovery import recover

SHRINKS = 3
SMALLEST_LIMIT = 500


@dataclass(kw_only=True)
class Asking(Generic[T]):
    """One model's part in a walk."""

    entry: Entry
    gateway: Gateway
    health: Health
    compose: Callable[[Entry, int], Request]
    accept: Callable[[Reply], T]
    on_text: Callable[[str], None] | None
    streams: Streams
    policy: Policy
    alone: bool
    """There is no other model to turn to."""
    _shrinks: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self._fit(self.health.limit(self.entry))

    def _fit(self, limit: int) -> None:
        self._limit, self._max_tokens = limit, min(self.entry.max_tokens, limit // 4)
        self._request = self.compose(self.entry, limit - self._max_tokens)
        self._size = messages.size(self._request)

    def _refuses(self, kind: str) -> bool:
        return (self.entry.target, kind) in self.health.refusals

    async def send(self, meter: calls.Meter) -> T:
        """The accepted answer. Raises Failure, or TimeoutError if the model falls silent."""
        meter.estimated_in = self._size
        try:
            reply = await self._exchange(meter)
        except Failure as failure:
            if failure.kind != "tool_use_failed":
                raise
            meter.hear()
            meter.written.append(failure.generation)
            if not (recovered := self._recovered(strip_reasoning(failure.generation), cut_off=False)):
                raise
            reply = recovered
        if self._shrinks:
            self.health.learn_limit(self.entry, self._limit)
        if not reply.tool_calls:
            reply = self._recovered(reply.text, cut_off=reply.cut_off) or reply
        if not (reply.text or reply.tool_calls):
            raise Failure("empty")
        try:
            return self.accept(reply)
        except WrongAnswer:
            raise Failure("wrong_answer") from None

    def adapt(self, failure: Failure) -> bool:
        """Changes the request to get past this failure; false if that cannot be done."""
        if failure.kind == "too_large":
            return self._shrink(failure.token_limit)
        asked = {"no_forcing": self._request.forced_tool, "no_tools": self._request.tools}.get(failure.kind)
        if not asked or failure.kind in self._sent_without:
            return False
        self.health.refusals.add((self.entry.target, failure.kind))
        return True

    def _shrink(self, stated: int | None) -> bool:
        before, refused = self._size, self._size + self._max_tokens
        worth_resending = not self._shrinks and (stated or 0) < self._limit
        if stated and SMALLEST_LIMIT <= stated < self._limit:
            self.health.learn_limit(self.entry, limit := stated)
        else:
            # Either our estimate fell short of a limit that we knew, or the limit is anyone's guess.
            limit = min(refused, self._limit) * (3 if stated else 2) // 4
        if self._shrinks == SHRINKS or limit < SMALLEST_LIMIT:
            return False
        self._shrinks += 1
        self._fit(limit)
        # A short prompt overflows a small window through max_tokens alone, which has now shrunk.
        fits = self._size + self._max_tokens <= min(limit, refused - 1)
        return self._size < before or (worth_resending and fits)

    async def _exchange(self, meter: calls.Meter) -> Reply:
        # Noted now, because another walk may learn the same lesson while this request is out.
        self._sent_without = without = {kind for kind in ("no_forcing", "no_tools") if self._refuses(kind)}
        request = messages.without_tools(self._request) if "no_tools" in without else self._request
        arguments = calls.chat_arguments(
            self.entry, self.gateway, request, self._max_tokens, force="no_forcing" not in without
        )
        entry, policy = self.entry, self.policy
        if self.on_text and self.streams.has_room(entry.target, policy.streams):
            silence = entry.silence_limit or (policy.lone_silence_limit if self.alone else policy.silence_limit)
            with self.streams.stream(entry.target, meter):
                return await calls.stream(entry, arguments, meter, self.on_text, silence)
        async with self.streams.whole(entry.target, meter, patient=self.alone or policy.background):
            return await calls.complete(entry, arguments, meter)

    def _recovered(self, text: str, *, cut_off: bool) -> Reply | None:
        function = messages.forced_function(self._request)
        if not function or not (arguments := recover(text, function)):
            return None
        call = {"function": {"name": function["name"], "arguments": arguments}}
        return messages.reply_from({"tool_calls": [call]}, self.entry, cut_off=cut_off)
