"""A Bot API server on loopback that refuses what Telegram refuses.

async with FakeTelegram() as telegram:      # point the bot at telegram.url, with telegram.token
    chat = telegram.private(7, name="An")
    telegram.fail("sendMessage", 502)
    assert (await chat.ask("hi")).text == "Hello"
    assert not telegram.refusals
"""

import asyncio
import inspect
import json
import time
from collections import defaultdict
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import PurePosixPath

from aiohttp import web

from tests.fakes.telegram_chat import Chat, Draft, File, Message, present
from tests.fakes.telegram_methods import MAX_UPLOAD, Methods
from tests.fakes.telegram_rules import Flood, Refusal, bad, too_many
from tests.fakes.telegram_updates import OTHER_POLLER, Updates

__all__ = ["FAULTS", "Call", "Chat", "Draft", "FakeTelegram", "File", "Message"]

TOKEN = "123456789:AAFakeTokenForTestsOnly_0123456789abc"
FAULTS = {
    "drop": "close the connection; the call has no effect",
    "record-drop": "carry out the call, then close the connection",
    "withhold": "carry out the call and never respond",
    "hang": "never respond; the call has no effect",
}
# Form bodies carry every value as a string. These fields are text; the rest are JSON.
TEXT_FIELDS = {"text", "caption", "parse_mode", "action", "url", "secret_token", "file_id", "callback_query_id"}


@dataclass
class Call:
    """One request. `done` says that it took effect, whatever became of the response."""

    method: str
    params: dict
    at: float = field(default_factory=time.monotonic)
    fault: int | str | None = None
    refusal: str | None = None
    done: bool = False

    @property
    def chat_id(self):
        return self.params.get("chat_id")


@dataclass
class _Planned:
    method: str
    fault: int | str
    times: float
    after: int
    chat: int | None
    retry_after: int


class FakeTelegram:
    """`flood` multiplies the rates allowed, and 0 lifts them; `telegram.flood.scale` changes it later.

    Set `chaos` to a function of a `Call` that returns a fault (see `fail`) or None.
    """

    def __init__(self, flood=1, token=TOKEN, username="remembot_test_bot", port=0):
        self.token, self.username, self.url = token, username, ""
        self.me = {"id": int(token.split(":")[0]), "is_bot": True, "first_name": "Remembot", "username": username}
        self.flood = Flood(flood)
        self.chaos = None
        self.calls = []
        self.users = {self.me["id"]: self.me}
        self.chats, self.files, self.answers, self.commands = {}, {}, {}, {}
        self.updates = updates = Updates(self)
        self.push = updates.push
        handlers = [m for name, m in inspect.getmembers(Methods(self), inspect.ismethod) if name[0] != "_"]
        handlers += [updates.get_updates, updates.set_webhook, updates.delete_webhook, updates.get_webhook_info]
        self.methods = {m.__name__.replace("_", ""): (m, inspect.signature(m).parameters) for m in handlers}
        self._port = port
        self._planned = []
        self._changes = defaultdict(asyncio.Event)

    async def __aenter__(self):
        app = web.Application(client_max_size=2 * MAX_UPLOAD)
        app.router.add_route("*", "/bot{token}/{method}", self._serve)
        app.router.add_get("/file/bot{token}/{path:.+}", self._serve)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port, backlog=2048).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self.updates.delete_webhook()
        await self._runner.cleanup()

    def user(self, user_id, name=None, **fields):
        """A user, made on first mention. `fields` are Bot API ones, such as `username`."""
        known = self.users.get(user_id) or {"id": user_id, "is_bot": False, "first_name": f"User{user_id}"}
        self.users[user_id] = {**known, **present({"first_name": name, **fields})}
        return self.users[user_id]

    def private(self, user_id, name=None, **fields):
        """The bot's chat with a user. The bot can write only to chats that have been made."""
        user = self.user(user_id, name, **fields)
        raw = {"id": user_id, "type": "private", "first_name": user["first_name"]}
        return self.chats.setdefault(user_id, Chat(self, raw, user_id))

    def group(self, chat_id, title="Family", admins=(), forum=False, supergroup=False):
        """A group with the bot in it. Unless a `sender` is given, its first admin speaks, or else user 7."""
        kind = "supergroup" if forum or supergroup or str(chat_id).startswith("-100") else "group"
        raw = present({"id": chat_id, "type": kind, "title": title, "is_forum": forum or None})
        return self.chats.setdefault(chat_id, Chat(self, raw, next(iter(admins), 7), admins))

    def store(self, file, size=None):
        """Keeps a file for download and gives the fields that name it."""
        name = f"file{len(self.files) + 1}"
        details = {"file_id": name, "file_unique_id": f"unique-{name}", "file_size": size or len(file.data)}
        self.files[name] = (file, details)
        return details

    def called(self, method, chat=None):
        return [call for call in self.calls if call.method == method and chat in (None, call.chat_id)]

    @property
    def refusals(self):
        """The calls that broke one of Telegram's rules. Injected faults are not among them.

        Nor is an edit that changed nothing, which is what a reply is when its last preview was complete.
        """
        return [call for call in self.calls if call.refusal and "not modified" not in call.refusal]

    def fail(self, method, fault, times=1, *, after=0, chat=None, retry_after=1):
        """Spoils `times` calls of `method` (None: all, until `heal`), once `after` calls have passed.

        `method` is a Bot API name, "download" or "*". `fault` is an HTTP status or a key of `FAULTS`.
        A poll that is already open is not affected.
        """
        assert isinstance(fault, int) or fault in FAULTS, f"unknown fault {fault!r}"
        times = float("inf") if times is None else times
        self._planned.append(_Planned(method, fault, times, after, chat, retry_after))

    def heal(self):
        self._planned, self.chaos = [], None

    def changed(self, chat=None):
        for key in {None, chat} & self._changes.keys():
            self._changes.pop(key).set()

    async def until(self, condition, timeout=10, what="the condition", chat=None):
        """The first true value of `condition()`, which is tried after each call (to `chat`, if given)."""
        try:
            async with asyncio.timeout(timeout):
                while not (value := condition()):
                    await self._changes[chat].wait()
        except TimeoutError:
            raise TimeoutError(f"waited {timeout} s for {what}; last calls: {self.calls[-3:]}") from None
        return value

    async def polled(self, timeout=30):
        """Waits until the bot has confirmed every update and is listening for more."""
        updates, before = self.updates, self.updates.polls
        await self.until(
            lambda: not updates.pending and (updates.listening or updates.polls > before), timeout, "a poll"
        )

    async def answer(self, query_id, timeout=10):
        """The text, often empty, with which the bot answered a button press."""
        await self.until(lambda: self.answers[query_id] is not None, timeout, "an answer to the press")
        return self.answers[query_id]

    async def _serve(self, request):
        call = Call(request.match_info.get("method", "download"), await _params(request))
        self.calls.append(call)
        call.fault, retry_after = self._fault(call)
        if isinstance(call.fault, int):
            response = _error(_injected(call.fault, retry_after))
        elif call.fault not in ("drop", "hang"):
            try:
                response = await self._carry_out(request, call)
                call.done = True
            except Refusal as refusal:
                call.refusal, response = refusal.description, _error(refusal)
        self.changed(call.chat_id)
        if call.fault in ("withhold", "hang"):
            await asyncio.Future()
        if call.fault in ("drop", "record-drop"):
            request.transport.abort()
            return web.Response()
        return response

    def _fault(self, call):
        for plan in self._planned:
            if plan.times and plan.method in ("*", call.method) and plan.chat in (None, call.chat_id):
                plan.after -= 1
                if plan.after < 0:
                    plan.times -= 1
                    return plan.fault, plan.retry_after
        return self.chaos(call) if self.chaos else None, 1

    async def _carry_out(self, request, call):
        if request.match_info["token"] != self.token:
            raise Refusal(401, "Unauthorized")
        if path := request.match_info.get("path"):
            if (name := PurePosixPath(path).stem) not in self.files:
                raise Refusal(404, "Not Found")
            return web.Response(body=self.files[name][0].data)
        if call.method.lower() not in self.methods:
            raise Refusal(404, "Not Found")
        method, fields = self.methods[call.method.lower()]
        for name, parameter in fields.items():
            if parameter.default is parameter.empty and name not in call.params:
                raise bad("message text is empty" if name == "text" else f"{name} is empty")
        result = method(**{name: value for name, value in call.params.items() if name in fields})
        return web.json_response({"ok": True, "result": await result if inspect.isawaitable(result) else result})


async def _params(request):
    body = await request.json() if request.content_type == "application/json" else await request.post()
    return {name: _value(name, value) for name, value in {**request.query, **body}.items() if value is not None}


def _value(name, value):
    if isinstance(value, web.FileField):
        with value.file:
            return File(value.filename, value.file.read())
    if name in TEXT_FIELDS or not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except ValueError:
        return value


def _injected(status, retry_after):
    if status == 429:
        return too_many(retry_after)
    return Refusal(status, OTHER_POLLER if status == 409 else HTTPStatus(status).phrase)


def _error(refusal):
    body = {"ok": False, "error_code": refusal.code, "description": refusal.description}
    return web.json_response(present({**body, "parameters": refusal.parameters or None}), status=refusal.code)
