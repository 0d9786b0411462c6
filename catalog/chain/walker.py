"""The one walker: tries models in turn, with backoff, time limits and resting."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic

from catalog.chain.asking import Asking
from catalog.chain.health import Health
from catalog.chain.policy import KEY_CHECK, SPEECH, Policy
from catalog.chain.streams import Streams
from catalog.exchange import Answer, Attempt, NoModelAnswered, Reply, Request, T
from catalog.models.entries import Entry
from catalog.models.routes import Catalog, distinct, price
from catalog.text import estimate_tokens
from catalog.wire import calls, library
from catalog.wire.failures import OF_GATEWAY, PASSING, RETRIED, WRONG, Failure, remedy

EMBEDDING_BATCH = 96


@dataclass
class _Errand(Generic[T]):
    """What to ask of one model, and how to change it after a failure (true if it changed)."""

    send: Callable[[calls.Meter], Awaitable[T]]
    adapt: Callable[[Failure], bool] = lambda _: False


class Chain:
    """`on_attempt` is awaited once for every request sent, outside the time limits."""

    def __init__(self, catalog: Catalog, on_attempt: Callable[[Attempt], Awaitable[None]]) -> None:
        self.catalog = catalog
        self._on_attempt = on_attempt
        self._health = Health()
        self._streams = Streams()
        self._loading: asyncio.Future[None] | None = None

    async def ready(self) -> None:
        """Loads litellm, which is slow, without blocking the event loop."""
        if library.loaded() is None:
            protocols = {gateway.protocol for gateway in self.catalog.gateways.values() if gateway.is_set_up}
            # One thread, however many walks wait for it.
            self._loading = self._loading or asyncio.get_running_loop().run_in_executor(None, library.load, protocols)
            await asyncio.shield(self._loading)

    async def aclose(self) -> None:
        await library.close()

    def resting(self) -> dict[str, float]:
        """Seconds left, by gateway or by gateway/model."""
        return self._health.resting()

    def wake(self) -> None:
        self._health.wake()

    async def walk(
        self,
        route: Sequence[Entry],
        policy: Policy,
        *,
        compose: Callable[[Entry, int], Request],
        accept: Callable[[Reply], T],
        payer: int | None = None,
        on_text: Callable[[str], None] | None = None,
    ) -> Answer[T]:
        """The first reply that `accept` takes without raising WrongAnswer. Raises NoModelAnswered.

        `compose` gets each entry with the prompt tokens that fit it, and fewer after "too large".
        `on_text` asks for a stream and gets all the visible text of the current attempt, as it grows.
        """

        def errand(entry: Entry, alone: bool) -> _Errand[T]:
            asking = Asking(
                entry=entry,
                gateway=self.catalog.gateways[entry.gateway],
                health=self._health,
                compose=compose,
                accept=accept,
                on_text=on_text,
                streams=self._streams,
                policy=policy,
                alone=alone,
            )
            return _Errand(asking.send, asking.adapt)

        return await self._walk(route, policy, errand, payer)

    async def transcribe(self, audio: bytes, file_name: str, *, seconds: float, payer: int | None) -> str:
        """The words in `seconds` of audio; empty if there are none. Raises NoModelAnswered."""

        async def send(entry: Entry, meter: calls.Meter) -> str:
            meter.audio_seconds = seconds
            return await calls.transcribe(entry, self.catalog.gateways[entry.gateway], audio, file_name, meter)

        route = self.catalog.speech_route()
        return (await self._walk(route, SPEECH, lambda entry, _: _Errand(partial(send, entry)), payer)).value

    async def embed(
        self,
        texts: Sequence[str],
        *,
        timeout: float,  # noqa: ASYNC109 - running out is an attempt's outcome, not a cancellation
        payer: int | None = None,
    ) -> list[list[float]]:
        """A vector for each text, with `timeout` seconds for each 96. Raises NoModelAnswered.

        There is no fallback, since another model's vectors could not be compared with the stored ones.
        """

        async def send(entry: Entry, meter: calls.Meter) -> list[list[float]]:
            inputs = [text[: entry.context] or " " for text in texts[len(vectors) :][:EMBEDDING_BATCH]]
            meter.estimated_in = sum(map(estimate_tokens, inputs))
            return await calls.embed(entry, self.catalog.gateways[entry.gateway], inputs, meter)

        route = [replace(self.catalog.embedding, time_limit=None)] if self.catalog.embedding else []
        policy = Policy(purpose="embedding", pauses=(), time_limit=timeout)
        vectors: list[list[float]] = []
        while len(vectors) < len(texts):
            vectors += (await self._walk(route, policy, lambda entry, _: _Errand(partial(send, entry)), payer)).value
        return vectors

    async def probe(self, route: Sequence[Entry]) -> None:
        """The smallest request that shows whether one of these models answers. Raises NoModelAnswered."""
        request = Request(messages=[{"role": "user", "content": "Say OK."}])
        await self.walk(route, KEY_CHECK, compose=lambda *_: request, accept=lambda _: None)

    async def check_key(self, gateway_name: str) -> str | None:
        """None if the gateway takes its key, else one line with the cause and the remedy."""
        gateway = self.catalog.gateways[gateway_name]
        route = sorted((entry for entry in self.catalog.choices() if entry.gateway == gateway_name), key=price)
        if not route:
            return f"No model on {gateway_name} is set up; set {gateway.key_variable}."
        try:
            await self.probe(route[:1])
        except NoModelAnswered as failed:
            if (outcome := failed.outcomes[0]) not in ("empty", "rate_limited"):
                trouble = f"No answer from {gateway_name} ({outcome}); check the network and try again."
                refused = f"{gateway_name} refuses the key; copy it again from your account there."
                return refused if outcome == "bad_key" else remedy(outcome, route[0], gateway) or trouble
        return None

    async def _walk(
        self, route: Sequence[Entry], policy: Policy, errand: Callable[[Entry, bool], _Errand[T]], payer: int | None
    ) -> Answer[T]:
        """`errand` gets each entry, and whether it is the last that is likely to answer."""
        if route := distinct(filter(self.catalog.usable, route)):
            await self.ready()
        failures: list[Failure] = []
        while route:
            # Looked at anew for each hop: other walks may have rested a model meanwhile.
            awake = [entry for entry in route if not self._health.rest(entry, policy)]
            if not failures:
                insist = not (policy.background and awake)
            if not (awake or insist):
                break
            entry, *later = awake or route
            try:
                async with self._health.turn(entry, policy):
                    return Answer(await self._visit(entry, policy, errand(entry, not later), payer), entry)
            except Failure as failure:
                failures.append(failure)
                self._health.failed(entry, failure, policy)
                spent = entry.gateway if failure.kind in OF_GATEWAY else None
                route = [other for other in route if other is not entry and other.gateway != spent]

        outcomes = tuple(failure.kind for failure in failures)
        causes = {*outcomes, *(rest.cause for entry in route if (rest := self._health.rest(entry, policy)))}
        waits = [failure.retry_after for failure in failures if failure.kind in RETRIED and failure.retry_after]
        raise NoModelAnswered(outcomes, bool(causes & WRONG) and not causes & PASSING, min(waits, default=None))

    async def _visit(self, entry: Entry, policy: Policy, errand: _Errand[T], payer: int | None) -> T:
        """One model's requests, retries included. Raises the last Failure."""
        deadline, pauses = time.monotonic() + (entry.time_limit or policy.time_limit), list(policy.pauses)
        while True:
            try:
                return await self._attempt(entry, policy, errand, payer, deadline - time.monotonic())
            except Failure as failure:
                if time.monotonic() < deadline and errand.adapt(failure):
                    continue
                if failure.kind not in RETRIED or not pauses or (failure.retry_after or 0) > policy.longest_wait:
                    raise
                pause = max(pauses.pop(0), failure.retry_after or 0)
                if time.monotonic() + pause >= deadline:
                    raise
            await asyncio.sleep(pause)

    async def _attempt(self, entry: Entry, policy: Policy, errand: _Errand[T], payer: int | None, seconds: float) -> T:
        started, meter, outcome, status = time.monotonic(), calls.Meter(), "cancelled", None
        try:
            async with asyncio.timeout(seconds):
                value = await errand.send(meter)
            outcome = "ok"
            self._health.answered(entry, policy)
            return value
        except TimeoutError:
            raise Failure(outcome := "timeout") from None
        except Failure as failure:
            outcome, status = failure.kind, failure.status
            raise
        finally:
            # A provider bills a request that we gave up on, but not one that it refused.
            tokens_in, tokens_out, cost = meter.read(entry, unanswered_counts=outcome in ("timeout", "cancelled"))
            attempt = Attempt(
                purpose=policy.purpose,
                entry=entry,
                outcome=outcome,
                seconds=time.monotonic() - started,
                tokens_in=tokens_in,
                tokens_out=tokens_out,
                cost=cost,
                payer=payer,
                remedy=remedy(outcome, entry, self.catalog.gateways[entry.gateway]),
                status=status,
            )
            await self._on_attempt(attempt)
