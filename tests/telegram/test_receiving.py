import asyncio
import itertools
import socket
import sqlite3
from contextlib import closing

import aiohttp
import pytest

from bot.conversations import SET_ASIDE
from bot.settings import SetupError
from bot.telegram import frontend, receiving
from bot.turn import Turn
from memory import database
from tests.fakes.models import hang, say
from tests.harness import OTHER, eventually

pytestmark = pytest.mark.usefixtures("echo")


def webhook_settings():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    return {"REMEMBOT_WEBHOOK_URL": f"http://127.0.0.1:{port}/hook", "REMEMBOT_WEBHOOK_PORT": port}


@pytest.fixture(params=["polling", "webhook"])
async def either(request, unstarted, telegram):
    await unstarted.start(**webhook_settings() if request.param == "webhook" else {})
    await telegram.polled()
    return unstarted


@pytest.fixture
def quick_stalls(monkeypatch):
    monkeypatch.setattr(database, "STALL_PAUSE", 0.01)
    monkeypatch.setattr(frontend, "WATCH_SECONDS", 0.02)


async def test_a_restart_answers_what_was_under_way_and_what_came_meanwhile(either, models, chat):
    usual, models.default = models.default, (held := hang())
    chat.send("first")
    await held.reached.wait()
    await either.stop()
    chat.send("/help")
    chat.send("are you there?")
    models.default = usual

    await either.start()
    await either.settled()

    first, listing, last = chat.texts
    assert (first, last) == ("Re: first", "Re: are you there?") and "/new" in listing


async def test_an_update_offered_again_is_answered_once_even_after_a_restart(either, telegram, chat):
    chat.send("hello")
    update = telegram.updates.pending[-1]
    await either.settled()
    await either.stop()
    telegram.updates.pending.append(update)

    await either.start()
    await either.settled()

    assert chat.texts == ["Re: hello"]


async def test_update_ids_may_start_again(bot, telegram, chat):
    await chat.ask("one")
    await bot.settled()
    await bot.restart()
    telegram.updates.ids = itertools.count(1000)

    assert (await chat.ask("two")).text == "Re: two"


async def test_the_inbox_and_outbox_keep_nothing_that_is_handled(bot, chat):
    chat.edit(chat.send("zebra"), "zebras")
    chat.send("/search zebra")
    await bot.settled()

    assert len(chat.texts) == 2
    assert bot.sql("SELECT content FROM inbox UNION ALL SELECT content FROM outbox") == []
    assert "zebra" not in str(bot.sql("SELECT * FROM seen_updates"))


async def test_an_unreadable_update_does_not_block_the_next(either, telegram, chat):
    telegram.push(message={"text": "no chat, no date"})

    assert (await chat.ask("hello")).text == "Re: hello"


async def test_a_locked_database_pauses_intake_until_it_is_free(either, quick_stalls, telegram, chat, admin):
    await either.app.database.maintain(lambda db: db.execute("PRAGMA busy_timeout = 10").fetchall())
    with closing(sqlite3.connect(either.data / "remembot.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        chat.send("hello")
        assert "database is locked" in (await admin.reply()).text
        assert telegram.updates.pending and not chat.texts

    assert (await chat.reply()).text == "Re: hello"
    assert "writable again" in (await admin.reply()).text


async def test_a_full_disk_pauses_intake_and_its_retries_do_not_count_as_messages(
    unstarted, quick_stalls, telegram, chat, admin
):
    bot = await unstarted.start(REMEMBOT_MESSAGES_PER_MINUTE=1)

    def limit(db, pages):
        db.execute(f"PRAGMA max_page_count = {pages}").fetchall()

    await bot.app.database.maintain(lambda db: limit(db, 1))
    chat.send("ж" * 1900 + "\nhello")
    assert "disk is full" in (await admin.reply()).text
    await asyncio.sleep(0.1)
    assert telegram.updates.pending and not chat.texts
    await bot.app.database.maintain(lambda db: limit(db, 10**6))

    assert (await chat.reply()).text == "Re: hello"


async def test_a_message_that_crashes_the_turn_is_set_aside_alone(bot, monkeypatch, telegram, chat):
    read = Turn._read

    async def fragile(turn, situation):
        assert all(item.incoming.text != "poison" for item in turn._batch)
        return await read(turn, situation)

    monkeypatch.setattr(Turn, "_read", fragile)
    _, poison, _ = [chat.send(text) for text in ("before", "poison", "after")]
    await bot.settled()
    await bot.restart()
    await chat.ask("later")

    assert chat.texts == ["Re: before", SET_ASIDE, "Re: after", "Re: later"]
    assert chat.messages[1].reply_to == poison.id


async def test_a_message_that_kills_the_bot_is_set_aside_and_a_bystander_is_not(bot, telegram, models, chat):
    other, usual = telegram.private(OTHER), models.default
    models.default = hang()
    chat.send("poison")
    await models.until(lambda: models.calls)
    other.send("innocent")
    await models.until(lambda: len(models.calls) == 2)

    def crashes(*chats):
        return sum(count for chat_id, count in bot.sql("SELECT chat_id, crashes FROM inbox") if chat_id in chats)

    for total in (2, 4, 5):  # From their third restart on, suspects run one at a time.
        await bot.restart()
        await eventually(lambda total=total: crashes(chat.id, OTHER) >= total)
        await asyncio.sleep(0.05)
        assert crashes(chat.id, OTHER) == total
    await bot.stop()
    models.default = lambda call: hang() if "poison" in call.last else usual(call)
    for count in range(crashes(chat.id) + 1, 7):
        await bot.restart()
        await eventually(lambda count=count: crashes(chat.id) == count)
    await bot.restart()
    await bot.settled()

    assert (chat.texts, set(other.texts)) == ([SET_ASIDE], {"Re: innocent"})  # A restart may catch it in mid-send.


async def test_stalled_polling_is_reported_and_recovers(unstarted, monkeypatch, telegram, chat, admin):
    monkeypatch.setattr(receiving, "POLL_SECONDS", 0)
    monkeypatch.setattr(receiving, "STALL_SECONDS", 0.1)
    telegram.fail("getUpdates", "hang", None)
    bot = await unstarted.start()
    chat.send("hello")

    assert "cannot get messages" in (await admin.reply()).text
    heard_at = bot.app.heard_at
    monkeypatch.setattr(receiving, "POLL_SECONDS", 20)
    telegram.heal()

    assert (await chat.reply()).text == "Re: hello"
    assert "arriving again" in (await admin.reply()).text
    assert bot.app.heard_at > heard_at


async def test_passing_conflicts_bother_nobody(bot, telegram, chat, admin):
    for text in ("one", "two", "three", "four"):
        telegram.fail("getUpdates", 409, 2)
        assert (await chat.ask(text)).text == f"Re: {text}"
        await telegram.polled()

    assert not admin.texts


@pytest.mark.parametrize(("status", "cause"), [(409, "Another program"), (401, "TELEGRAM_BOT_TOKEN")])
async def test_a_lasting_refusal_is_reported_once(unstarted, telegram, chat, admin, status, cause):
    telegram.fail("getUpdates", status, None)
    await unstarted.start()
    await telegram.until(lambda: len(telegram.called("getUpdates")) > 15 and admin.texts)

    (alert,) = admin.texts
    assert cause in alert
    telegram.heal()
    assert (await chat.ask("hello")).text == "Re: hello"


async def test_the_bot_waits_for_telegram_at_start_and_refuses_a_bad_token(unstarted, telegram, chat):
    telegram.fail("getMe", 502, 3)
    await unstarted.start()
    assert (await chat.ask("hello")).text == "Re: hello"

    with pytest.RaisesGroup(pytest.RaisesExc(SetupError, match="@BotFather")):
        await unstarted.restart(TELEGRAM_BOT_TOKEN="1:wrong")


@pytest.mark.parametrize("given", [None, "my-own_secret"])
async def test_a_webhook_takes_nothing_without_its_secret(unstarted, telegram, chat, given):
    bot = await unstarted.start(**webhook_settings(), REMEMBOT_WEBHOOK_SECRET=given)
    await telegram.polled()
    secret = telegram.updates.secret
    update = {"update_id": 1, "message": chat.add(telegram.user(chat.id), text="hello").raw}

    async def post(secret, **body):
        headers = {} if secret is None else {receiving.SECRET_HEADER: secret}
        async with aiohttp.request("POST", telegram.updates.webhook, headers=headers, **body) as response:
            return response.status

    assert secret == given or (not given and len(secret) >= 32)
    assert [await post(wrong, json=update) for wrong in (None, "", "wröng", secret[:-1])] == [403] * 4
    assert await post(secret, data="{not json") == 400
    assert not bot.sql("SELECT * FROM seen_updates")
    assert await post(secret, json=update) == 200
    assert (await chat.reply()).text == "Re: hello"


async def test_a_webhook_that_is_unreachable_is_reported(unstarted, monkeypatch, telegram, chat, admin):
    monkeypatch.setattr(receiving, "WEBHOOK_CHECK_SECONDS", 0.7)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/hook"
        await unstarted.start(**webhook_settings() | {"REMEMBOT_WEBHOOK_URL": url})
        chat.send("hello")

        assert "Check the reverse proxy" in (await admin.reply()).text


async def test_polling_takes_over_from_a_webhook_without_dropping_messages(unstarted, telegram, chat):
    await unstarted.start(**webhook_settings())
    await telegram.polled()
    await unstarted.stop()
    chat.send("hello")
    await unstarted.start(REMEMBOT_WEBHOOK_URL=None)

    assert (await chat.reply()).text == "Re: hello"


async def test_a_stop_finishes_the_reply_under_way_and_takes_no_more(either, telegram, models, chat):
    models.default = held = hang(say("All of it."))
    chat.send("hello")
    await held.reached.wait()
    either._stop.set()
    await asyncio.sleep(0.1)
    chat.send("too late")
    held.release()
    await eventually(either._task.done)

    assert chat.texts == ["All of it."]
    assert telegram.updates.pending[-1]["message"]["text"] == "too late"
