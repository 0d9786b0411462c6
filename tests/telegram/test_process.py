"""What only the real command can show: signals, the folder's lock and a disk that refuses writes."""

import asyncio
import resource
import sqlite3
from contextlib import closing

import pytest

from tests.fakes.models import hang, say

STOP_SECONDS = 10
"""What `docker stop` allows before it kills."""


async def test_killed_in_ten_replies_it_answers_eleven_of_eleven(process, telegram, models):
    def essay(number):
        return "\n".join(f"Line {line} of the answer to question {number}." for line in range(150))

    pause = 0.05
    models.default = lambda call: say(essay(call.last.split()[-1]), pause=pause)
    chats = [telegram.private(100 + number) for number in range(11)]
    await process.start(REMEMBOT_ALLOWED_USERS="*")
    for number, chat in enumerate(chats[:10]):
        chat.send(f"question {number}")
    await models.until(lambda: len(models.calls) == 10, 60)
    await asyncio.sleep(2)
    await process.kill()
    assert chats[0].draft and not any(chat.texts for chat in chats)
    chats[10].send("question 10")
    pause = 0

    await process.start()
    await process.settled(60)

    for number, chat in enumerate(chats):
        assert "\n".join(chat.texts) == essay(number)
        assert len(chat.texts) == 2 and chat.draft is None
    assert not telegram.refusals
    assert telegram.token not in process.log and "question" not in process.log

    models.default = held = hang()
    telegram.fail("*", "hang", None)
    chats[0].send("parked")
    await held.reached.wait()
    assert await asyncio.wait_for(process.stop(), STOP_SECONDS) == 0
    assert "parked" in str(process.sql("SELECT content FROM inbox"))


async def test_it_stops_while_it_is_loading_litellm(process, telegram, chat):
    chat.send("hello")
    await process.start()
    await telegram.polled()

    assert await asyncio.wait_for(process.stop(), STOP_SECONDS) == 0
    assert chat.texts or process.sql("SELECT 1 FROM inbox UNION SELECT 1 FROM outbox")


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
async def test_it_refuses_a_second_bot_and_outlives_a_full_disk(process, telegram, chat, admin):
    await process.start()
    status, _, complaint = await process.cli()
    assert status == 1 and "Another Remembot is running" in complaint

    _, most = resource.prlimit(process.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(process.process.pid, resource.RLIMIT_FSIZE, (4096, most))
    chat.send("/new")
    await telegram.until(lambda: "cannot write to my database" in str(admin.texts), 30)
    assert telegram.updates.pending and not chat.texts
    resource.prlimit(process.process.pid, resource.RLIMIT_FSIZE, (most, most))

    assert (await chat.reply(30)).text == "New session started."


async def test_it_stops_while_the_database_is_locked(process, telegram):
    chats = [telegram.private(user) for user in range(100, 105)]
    telegram.fail("sendMessage", 502, None)
    for chat in chats:
        chat.send("/new")
    await process.start(REMEMBOT_ALLOWED_USERS="*")
    await telegram.polled()
    with closing(sqlite3.connect(process.data / "remembot.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        telegram.heal()
        await telegram.until(lambda: all(chat.texts for chat in chats))

        assert await asyncio.wait_for(process.stop(), STOP_SECONDS) == 0
