import asyncio
import json
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.fakes.telegram import FakeTelegram
from tests.fakes.telegram_rules import ENTITY_TYPES, Flood

SPEC = Path(__file__).parents[3] / "shared/data/telegram-bot-api.json"
NEWER_THAN_SPEC = {"can_stop", "stopped_message_generation"}
BUTTON = {"inline_keyboard": [[{"text": "Allow", "callback_data": "yes"}]]}


@pytest.fixture
async def telegram():
    async with FakeTelegram() as telegram:
        telegram.private(7, name="An")
        yield telegram


@pytest.fixture
async def call(telegram):
    """Calls a method and gives its result, or the whole response if it was refused."""
    async with aiohttp.ClientSession() as session:

        async def call(method, token=telegram.token, **params):
            async with session.post(f"{telegram.url}/bot{token}/{method}", json=params) as response:
                body = await response.json()
                return body.get("result", body)

        yield call


def entity(offset, length, kind="bold", **fields):
    return {"entities": [{"type": kind, "offset": offset, "length": length, **fields}]}


async def test_messages_that_break_a_rule_are_refused_and_recorded(telegram, call):
    telegram.private(8).block()
    telegram.group(-42).migrate(-10042)
    cases = [
        ({"text": "x" * 4097}, "message is too long"),
        ({"text": ""}, "message text is empty"),
        ({"text": " \u200b"}, "text must be non-empty"),
        ({"text": "\ud83d"}, "UTF-8"),
        (entity(0, 3), "ends after the end of the text"),
        (entity(0, 1), "middle of a UTF-16 symbol"),
        (entity(0, 2, "text_link", url="http://localhost"), "Wrong HTTP URL"),
        ({"text": "List<String>", "parse_mode": "HTML"}, "Unsupported start tag"),
        ({"text": "Done.", "parse_mode": "MarkdownV2"}, "'.' is reserved"),
        ({"reply_markup": {"inline_keyboard": [[{"text": "a", "callback_data": "é" * 33}]]}}, "BUTTON_DATA"),
        ({"message_thread_id": 1}, "message thread not found"),
        ({"reply_parameters": {"message_id": 99}}, "message to be replied not found"),
        ({"chat_id": 8}, "blocked by the user"),
        ({"chat_id": 9}, "chat not found"),
        ({"chat_id": -42}, "'migrate_to_chat_id': -10042"),
        ({"token": "1:wrong"}, "Unauthorized"),
    ]
    for params, reason in cases:
        response = await call("sendMessage", **{"chat_id": 7, "text": "🐢", **params})
        assert reason in f"{response['description']} {response.get('parameters')}"

    assert len(telegram.refusals) == len(cases) and not telegram.chats[7].messages


async def test_parse_modes_give_the_visible_text(telegram, call):
    await call("sendMessage", chat_id=7, text="<b>a</b> &lt; b", parse_mode="HTML")
    await call("sendMessage", chat_id=7, text="*a* `b.c` [d](http://e.f)\\.", parse_mode="MarkdownV2")

    assert telegram.chats[7].texts == ["a < b", "a b.c d."]


async def test_edits_change_what_is_visible_and_must_change_something(telegram, call):
    chat = telegram.chats[7]
    await call("sendMessage", chat_id=7, text="a", reply_markup=BUTTON)
    message = await chat.reply()
    target = {"chat_id": 7, "message_id": message.id}

    same = await call("editMessageText", **target, text="a ", reply_markup=BUTTON)
    await call("editMessageText", **target, text="b")

    assert "not modified" in same["description"]
    assert (message.text, message.buttons) == ("b", {})
    assert await call("deleteMessage", **target) is True and not chat.messages


async def test_floods_are_refused_after_a_burst_unless_lifted(telegram, call):
    telegram.flood.scale = 0.01
    sent = [await call("sendMessage", chat_id=7, text="a") for _ in range(Flood.CHAT_BURST + 1)]
    typed = [await call("sendChatAction", chat_id=7, action="typing") for _ in range(21)]

    assert sent[-1]["parameters"]["retry_after"] > 0 and typed[-1]["error_code"] == 429
    assert len(telegram.refusals) == 2
    telegram.flood.scale = 0
    assert (await call("sendMessage", chat_id=7, text="a"))["text"] == "a"


async def test_updates_come_again_until_an_offset_confirms_them(telegram, call):
    chat = telegram.chats[7]
    chat.send("a")
    message = chat.send("b")
    (first,) = await call("getUpdates", limit=1, allowed_updates=["message"])
    chat.edit(message, "unwanted")

    assert len(await call("getUpdates")) == 2
    (second,) = await call("getUpdates", offset=first["update_id"] + 1)
    assert second["message"]["text"] == "b"


async def test_a_second_poll_ends_the_first_and_wakes_on_a_message(telegram, call):
    first = asyncio.create_task(call("getUpdates", timeout=30))
    await telegram.polled()
    second = asyncio.create_task(call("getUpdates", timeout=30))

    assert (await first)["error_code"] == 409
    telegram.chats[7].send("🐢 /new")
    assert (await second)[0]["message"]["entities"] == [{"type": "bot_command", "offset": 3, "length": 4}]


async def test_a_webhook_gets_the_secret_and_retries_and_excludes_polling(telegram, call):
    secrets = []

    async def hook(request):
        secrets.append(request.headers["X-Telegram-Bot-Api-Secret-Token"])
        return web.Response(status=500 if len(secrets) == 1 else 200)

    async with RawTestServer(hook) as server:
        await call("setWebhook", url=str(server.make_url("/")), secret_token="s3")
        telegram.chats[7].send("a")
        await telegram.polled()

    assert secrets == ["s3", "s3"]
    assert "500" in (await call("getWebhookInfo"))["last_error_message"]
    assert (await call("getUpdates"))["error_code"] == 409
    await call("deleteWebhook")
    assert await call("getUpdates") == []


async def test_faults_strike_the_chosen_calls(telegram, call):
    telegram.fail("sendMessage", "record-drop", after=1)
    telegram.chaos = lambda call: {"c": "drop", "d": 502}.get(call.params["text"])

    for text in "abcde":
        await asyncio.gather(call("sendMessage", chat_id=7, text=text), return_exceptions=True)

    assert [call.fault for call in telegram.calls] == [None, "record-drop", "drop", 502, None]
    assert telegram.chats[7].texts == ["a", "b", "e"] and not telegram.refusals


async def test_big_files_and_group_drafts_are_refused(telegram, call):
    voice = telegram.chats[7].voice(b"OggS", size=21 * 2**20).raw["voice"]

    assert "too big" in (await call("getFile", file_id=voice["file_id"]))["description"]
    assert (await call("sendMessageDraft", chat_id=telegram.group(-42).id, draft_id=1))["error_code"] == 400


def conforms(value, kind, types):
    if kind.startswith("Array of "):
        return isinstance(value, list) and all(conforms(item, kind[9:], types) for item in value)
    if kind not in types:
        return type(value) is {"Integer": int, "String": str, "Boolean": bool}[kind]
    if subtypes := types[kind].get("subtypes"):
        return any(conforms(value, subtype, types) for subtype in subtypes)
    fields = {field["name"]: field for field in types[kind]["fields"]}
    return (
        isinstance(value, dict)
        and all(name in value for name, field in fields.items() if field["required"])
        and all(
            name in fields and any(conforms(value[name], kind, types) for kind in fields[name]["types"])
            for name in value.keys() - NEWER_THAN_SPEC
        )
    )


@pytest.mark.skipif(not SPEC.exists(), reason="needs a copy of the Bot API specification")
async def test_methods_results_and_updates_match_the_specification(telegram, call):
    spec = json.loads(SPEC.read_text())
    methods, types = {name.lower(): method for name, method in spec["methods"].items()}, spec["types"]
    for name, (_, parameters) in telegram.methods.items():
        fields = {field["name"]: field["required"] for field in methods[name].get("fields", [])}
        assert parameters.keys() - NEWER_THAN_SPEC <= fields.keys(), name
        assert all(parameters[f].default is parameters[f].empty for f in fields if fields[f]), name
    assert all(f'"{kind}"' in types["MessageEntity"]["fields"][0]["description"] for kind in ENTITY_TYPES)

    async def check(method, **params):
        result = await call(method, **params)
        assert any(conforms(result, kind, types) for kind in methods[method.lower()]["returns"]), result
        return result

    chat, group = telegram.chats[7], telegram.group(-42, admins=[7])
    sent = await check("sendMessage", chat_id=7, text="a", reply_markup=BUTTON)
    await check("answerCallbackQuery", callback_query_id=chat.press("Allow"))
    await check("editMessageReplyMarkup", chat_id=7, message_id=sent["message_id"])
    await check("sendMessageDraft", chat_id=7, draft_id=1, can_stop=True)
    chat.stop()
    chat.edit(chat.send("/a @someone", reply_to=sent["message_id"], quote="a", forwarded_from=8), "b")
    for send in (chat.voice, chat.audio, chat.video_note, chat.document, chat.sticker):
        send(b"data", forwarded_from="Hidden")
    chat.album([b"a", b"b"], caption="/look")
    chat.block()
    group.add_bot()
    group.migrate(-10042)
    telegram.group(-1007, forum=True).send("a", topic=5)
    for user in (7, 8):
        await check("getChatMember", chat_id=-10042, user_id=user)
    await check("leaveChat", chat_id=-10042)
    await check("getFile", file_id="file1")
    await check("getMe")
    await check("getWebhookInfo")
    assert len(await check("getUpdates")) == 18
