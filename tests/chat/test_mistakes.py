"""Commands as people really type them."""

import asyncio
import sys

import pytest

from tests.harness import OTHER, USER


async def test_incognito_on_never_turns_it_off(bot, chat):
    replies = [(await chat.ask(f"/incognito {words}")).text for words in ("off", "ON", "on", "my secret", "off")]
    assert [reply.partition(".")[0] for reply in replies] == [
        "Incognito is off already",
        "Incognito is on",
        "Incognito is on already",
        "Incognito is on",
        "Incognito is off, and I am erasing its messages",
    ]


async def test_revoking_several_users_revokes_each_or_none(bot, admin, chat, telegram):
    assert "numeric id" in (await admin.ask(f"/users revoke {USER} bob")).text
    assert (await chat.ask("hi")).text == "Hello from the model."

    await admin.ask(f"/users revoke {USER} {OTHER}")

    assert bot.sql("SELECT id FROM access WHERE state = 'denied'") == [(USER,), (OTHER,)]


@pytest.mark.parametrize(
    ("typed", "told"),
    [
        ("/new what is 2+2", "I did not read the words after /new"),
        ("/persona off", "back to my default"),
        ("/users remove 7", "Nothing was changed"),
        ("/reminders cancel 1", "press its button"),
        ("/history 4242", "I have no chat 4242"),
        ("/timezone UTC+7", "is now UTC+7,"),
        ("/remember ???", "Say what to remember"),
    ],
)
async def test_a_near_miss_is_answered_plainly(bot, admin, typed, told):
    assert told in (await admin.ask(typed)).text


async def test_terminal_chat_ends_when_its_reader_has_gone(process):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
    command = ("sh", "-c", f"'{sys.executable}' -m bot chat | true")
    process.process = await process.spawn(command=command, **pipes)
    assert await asyncio.wait_for(process.process.communicate(b"/help\n/help\n"), 60) == (b"", b"")
