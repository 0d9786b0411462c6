"""A scripted model server on loopback that stands in for every gateway.

    async with FakeModels() as models:
        env = models.env("groq", "anthropic")
        models.script("gpt-oss-120b", error(524), say("Hello"))  # one behaviour a request, in order
        models.always("qwen3.8-27b", tool_use_failed())          # once its script is used up
        models.default = lambda call: f"You said {call.last}"    # every other request
        ...
        assert models.calls[-1].model == "openai/gpt-oss-120b"

A behaviour is one of the helpers' results, a string to say, or a function (sync or async) from the Call to
a behaviour. None means the usual answer: a valid call where save_memory is offered, else a short text.
"""

import asyncio
import inspect
import json
import re
from collections import deque

from aiohttp import web

from tests.fakes import model_replies, model_requests
from tests.fakes.model_requests import count_tokens
from tests.fakes.model_script import (
    Call,
    Fail,
    Hang,
    Say,
    call_tool,
    cut_arguments,
    drop,
    empty,
    error,
    hang,
    html_404,
    save_memory,
    say,
    tool_use_failed,
)

__all__ = [
    "Call",
    "FakeModels",
    "Say",
    "call_tool",
    "count_tokens",
    "cut_arguments",
    "drop",
    "empty",
    "error",
    "hang",
    "html_404",
    "save_memory",
    "say",
    "tool_use_failed",
]

USUAL_TEXT = "Hello from the model."
ENDPOINT_MODEL = "local-model"
OPENAI_PATHS = {
    "v1/chat/completions": "chat",
    "v1/audio/transcriptions": "transcription",
    "v1/embeddings": "embeddings",
}
PATHS = {
    "openai": OPENAI_PATHS | {"v1/responses": "responses"},
    "anthropic": {"v1/messages": "anthropic"},
    "gemini": {
        r"v1beta/models/(?P<model>[^:]+):(?P<verb>generateContent|streamGenerateContent)": "gemini",
        r"v1beta/models/(?P<model>[^:]+):batchEmbedContents": "gemini_embeddings",
    },
}
AUDIO_TYPES = ("flac", "mp3", "mp4", "mpeg", "mpga", "m4a", "ogg", "opus", "wav", "webm")
NOT_FOUND_PAGE = "<!DOCTYPE html><html><body><h1>404 Not Found</h1></body></html>"


class FakeModels:
    """Each gateway lives under `<url>/<gateway>`; "endpoint" is the one of REMEMBOT_API_BASE.

    Models are named as the provider names them, or by the last part of that.
    """

    def __init__(self, default=None, *, groq_limit=8000):
        self.default = default
        self.groq_limit = groq_limit  # tokens in a request, max_tokens included; None for a paid plan
        self.context = {}  # model -> its window, in tokens
        self.calls = []  # refused ones too
        self.refused = []  # why, for each request that was refused without a script saying so
        self._scripts = {}
        self._always = {}
        self._arrived = asyncio.Condition()

    async def __aenter__(self):
        app = web.Application(client_max_size=50 * 2**20)
        app.router.add_route("*", "/{gateway}/{path:.*}", self._serve)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    @staticmethod
    def key(gateway):
        return f"fake-{gateway}-key-0123456789abcdef"

    def env(self, *gateways):
        """The settings that point these gateways here."""
        env = {}
        for gateway in gateways:
            prefix = "REMEMBOT" if gateway == "endpoint" else gateway.upper()
            version = {"anthropic": "", "gemini": "/v1beta"}.get(gateway, "/v1")
            env[f"{prefix}_API_KEY"] = self.key(gateway)
            env[f"{prefix}_API_BASE"] = f"{self.url}/{gateway}{version}"
            if gateway == "endpoint":
                env["REMEMBOT_API_MODEL"] = ENDPOINT_MODEL
        return env

    def script(self, model, *behaviours):
        """Queues one behaviour for each of the model's next requests."""
        self._scripts.setdefault(model, deque()).extend(behaviours)

    def always(self, model, behaviour):
        """What the model does when its script is used up; None goes back to the default."""
        self._always[model] = behaviour

    def calls_to(self, model):
        return [call for call in self.calls if call.is_for(model)]

    @property
    def asked(self):
        """The last part of each call's model name, in order."""
        return [call.model.rpartition("/")[2] for call in self.calls]

    async def until(self, condition, timeout=20):
        """Waits until `condition()` holds, looking again whenever a request arrives or ends."""
        async with asyncio.timeout(timeout), self._arrived:
            return await self._arrived.wait_for(condition)

    async def _changed(self):
        async with self._arrived:
            self._arrived.notify_all()

    async def _serve(self, request):
        call = await self._receive(request)
        if call is None:
            self.refused.append(f"No such path: {request.path}")
            return web.Response(status=404, text=NOT_FOUND_PAGE, content_type="text/html")
        self.calls.append(call)
        try:
            behaviour = self._refusal(call)
            await self._changed()
            behaviour = behaviour or await self._resolve(self._scripted(call), call)
            call.status = behaviour.status if isinstance(behaviour, Fail) else 200
            return await answer(request, call, behaviour)
        except (asyncio.CancelledError, ConnectionError):
            call.abandoned = True
            raise asyncio.CancelledError from None
        finally:
            await self._changed()

    async def _receive(self, request):
        gateway, path = request.match_info["gateway"], request.match_info["path"]
        for pattern, route in PATHS.get(gateway, OPENAI_PATHS).items():
            if request.method == "POST" and (found := re.fullmatch(pattern, path)):
                body = await (read_form(request) if route == "transcription" else request.json())
                call = Call(gateway, route, found.groupdict().get("model") or body["model"], body)
                call.stream = bool(body.get("stream")) or path.endswith("streamGenerateContent")
                header = {"anthropic": "x-api-key", "gemini": "x-goog-api-key"}.get(gateway, "authorization")
                call.key = request.headers.get(header, request.query.get("key", "")).removeprefix("Bearer ")
                return call
        return None

    def _refusal(self, call):
        try:
            self._check(call)
        except Fail as refusal:
            self.refused.append(refusal.message)
            return refusal
        return None

    def _check(self, call):
        if call.key != self.key(call.gateway):
            if call.gateway == "gemini":
                raise Fail(400, "API key not valid. Please pass a valid API key.", "INVALID_ARGUMENT")
            code = "authentication_error" if call.route == "anthropic" else "invalid_api_key"
            raise Fail(401, "Invalid API Key", code)
        model_requests.read(call)
        if call.route == "transcription":
            known = call.body["file_name"].endswith(AUDIO_TYPES)
            model_requests.require(known, f"file must be one of the following types: {AUDIO_TYPES}")
        size = call.tokens + call.max_tokens
        if call.gateway == "groq" and self.groq_limit and size > self.groq_limit:
            complaint = (
                f"Request too large for model `{call.model}` on tokens per minute (TPM): "
                f"Limit {self.groq_limit}, Requested {size}, please reduce your message size and try again."
            )
            raise Fail(413, complaint, "rate_limit_exceeded")
        for model, window in self.context.items():
            if call.is_for(model) and size > window:
                complaint = {
                    "anthropic": f"prompt is too long: {size} tokens > {window} maximum",
                    "gemini": f"The input token count ({size}) exceeds the maximum number of tokens allowed "
                    f"({window}).",
                }.get(call.route, f"This model's maximum context length is {window} tokens. You asked for {size}.")
                raise Fail(400, complaint, "context_length_exceeded")

    def _scripted(self, call):
        for model, queue in self._scripts.items():
            if queue and call.is_for(model):
                return queue.popleft()
        return next((behaviour for model, behaviour in self._always.items() if call.is_for(model)), None)

    async def _resolve(self, behaviour, call):
        fallbacks = [save_memory() if "save_memory" in call.tools else USUAL_TEXT, self.default]
        while not isinstance(behaviour, Say | Fail):
            if behaviour is None:
                behaviour = fallbacks.pop()
            elif isinstance(behaviour, str):
                behaviour = Say(behaviour)
            elif isinstance(behaviour, Hang):
                behaviour.reached.set()
                await behaviour.released.wait()
                behaviour = behaviour.then
            else:
                behaviour = await behaviour if inspect.isawaitable(behaviour) else behaviour(call)
        return behaviour


async def read_form(request):
    form = dict(await request.post())
    with form["file"].file as audio:
        return form | {"file": audio.read(), "file_name": form["file"].filename}


async def answer(request, call, behaviour):
    if isinstance(behaviour, Fail):
        if behaviour.html:
            return web.Response(status=behaviour.status, text=NOT_FOUND_PAGE, content_type="text/html")
        body = model_replies.failure(call.route, behaviour)
        if behaviour.in_stream and call.stream:
            return await stream(request, [body], Say())
        headers = {} if behaviour.retry_after is None else {"Retry-After": f"{behaviour.retry_after:g}"}
        return web.json_response(body, status=behaviour.status, headers=headers)
    if call.stream:
        return await stream(request, model_replies.EVENTS[call.route](call, behaviour), behaviour)
    if behaviour.pause:
        await asyncio.sleep(behaviour.pause * len(model_replies.words(behaviour)))
    response = web.json_response(model_replies.WHOLE[call.route](call, behaviour))
    if behaviour.drop_after is not None:
        body, response = response.body, web.StreamResponse(headers={"Content-Type": "application/json"})
        await response.prepare(request)
        await response.write(body[: len(body) // 2])
        request.transport.close()
    return response


async def stream(request, events, behaviour):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    unsent, said = [], 0
    for event in events:
        if event is not model_replies.WORD:
            name = f"event: {event['type']}\n" if "type" in event else ""
            unsent.append(f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n")
            continue
        if behaviour.pause or said == behaviour.drop_after:
            await response.write("".join(unsent).encode())
            unsent.clear()
            # A client that is given the words and the broken connection at once may never show the words.
            await asyncio.sleep(behaviour.pause or 0.05)
        if said == behaviour.drop_after:
            request.transport.close()
            return response
        said += 1
    await response.write_eof("".join(unsent).encode())
    return response
