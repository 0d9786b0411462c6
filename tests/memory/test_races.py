"""Erasure, incognito mode, edits and upgrades, when something else is under way."""

import itertools
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from memory import sessions
from memory.forgetting import scrubbing
from tests.fakes.models import hang, say
from tests.harness import USER, eventually
from tests.memory.steps import alerts, on_save, press, saves

WORD = "Zanzibar"


@pytest.fixture
async def group(unstarted, telegram):
    await unstarted.start(REMEMBOT_ALLOWED_USERS="*")
    return telegram.group(-55, admins=[USER])


def said(bot):
    return [text for (text,) in bot.sql("SELECT text FROM messages WHERE role != 'assistant' ORDER BY id")]


async def held_turn(chat, models, text, then=None, **options):
    models.script("claude-sonnet-5-5", held := hang(then))
    chat.send(text, **options)
    await held.reached.wait()
    return held


async def scrubbed(bot):
    await bot.settled()
    await bot.app.memory.scrubber.scrub()


async def test_a_new_bot_that_reuses_message_ids_loses_no_message(bot, chat, telegram):
    chat.send("Hello, first bot", date=time.time() - 100)
    first_update = telegram.updates.pending[0]["update_id"]
    await bot.settled()
    await bot.stop()
    chat._ids, telegram.updates.ids = itertools.count(1), itertools.count(first_update)
    await bot.start()
    chat.visible.clear()

    await chat.ask("I am allergic to sesame")

    assert said(bot) == ["Hello, first bot", "I am allergic to sesame"]


@pytest.mark.parametrize("command", [f"/forget {WORD}", "/wipe"])
async def test_a_reply_under_way_in_another_topic_cannot_repeat_what_is_erased(bot, telegram, models, command):
    await bot.restart(REMEMBOT_ALLOWED_USERS="*")
    forum = telegram.group(-100123, admins=[USER], forum=True)
    await forum.ask(f"/remember The safe is in {WORD}", topic=500)
    held = await held_turn(forum, models, f"@{telegram.username} where is it?", say(f"In {WORD}."), topic=600)

    await forum.ask(command, topic=500)
    await press(forum, "Erase")
    held.release()
    await bot.settled()

    assert [message.text for message in forum.messages if message.topic == 600] == ["Hello from the model."]
    assert WORD not in models.calls[-1].text and bot.files_holding(WORD) == []


async def test_an_upgrade_takes_a_linked_folder_and_an_admins_notes_along(group, unstarted, tmp_path):
    bot = unstarted
    await group.ask("/remember We keep bees")
    folder = bot.file(-55, "")
    shutil.move(folder, tmp_path / "vault")
    folder.symlink_to(tmp_path / "vault")
    bot.file(-55, "notes.txt").write_text(WORD)

    assert "We keep bees" in (await group.migrate(-100777).ask("/memory")).text

    assert bot.file(-100777, "notes.txt").read_text() == WORD
    assert "(chat -100777)" in bot.file(-100777, "MEMORY.md").read_text()
    assert len(bot.facts(-100777)) == 1 and not list((tmp_path / "vault").iterdir())


async def test_documents_that_wait_through_an_upgrade_are_all_kept(group, unstarted, telegram, models):
    await held_turn(group, models, f"@{telegram.username} hello")
    for name in ("alpha", "beta"):
        group.document(f"The {name} contract".encode(), f"{name}.txt", caption=f"@{telegram.username} read")

    group.migrate(-100777)
    await unstarted.settled()

    assert sum("contract" in text for text in said(unstarted)) == 2


async def test_incognito_covers_what_arrives_before_the_notice_of_an_upgrade(group, unstarted, telegram, models):
    await group.ask("/incognito")
    await group.migrate(-100777, notices=False).ask(f"@{telegram.username} {WORD}")

    group.post(migrate_to_chat_id=-100777)
    await scrubbed(unstarted)

    assert not saves(models) and unstarted.files_holding(WORD) == []


@pytest.mark.parametrize("incognito", [True, False])
async def test_a_waiting_remember_follows_the_mode_it_was_sent_in(bot, chat, models, incognito):
    if incognito:
        await chat.ask("/incognito")
    held = await held_turn(chat, models, "hi")
    chat.send(f"/remember {WORD}")
    await chat.ask("/incognito")

    held.release()
    await bot.settled()

    assert bot.facts() == [WORD] * (not incognito)


async def test_an_open_forget_question_ends_with_incognito_mode(bot, chat):
    for text in ("/incognito", f"I fled to {WORD}", f"/forget {WORD}", "/incognito"):
        await chat.ask(text)
    await scrubbed(bot)
    assert bot.files_holding(WORD) == []


async def test_an_incognito_reply_that_is_delivered_late_is_scrubbed_too(bot, chat, models, telegram):
    await chat.ask("/incognito")
    models.default = say(f"Go to {WORD}")
    telegram.fail("sendMessage", 502, None)
    chat.send("Where to?")
    await eventually(lambda: bot.sql("SELECT 1 FROM messages"))
    chat.send("/incognito")
    await eventually(lambda: not bot.sql("SELECT 1 FROM messages"))
    await bot.app.memory.scrubber.scrub()

    telegram.heal()
    await scrubbed(bot)

    assert f"Go to {WORD}" in chat.texts and bot.files_holding(WORD) == []


async def test_a_skipped_incognito_command_is_never_skipped_in_silence(bot, chat):
    await bot.restart(REMEMBOT_MESSAGES_PER_MINUTE=1)
    now = time.time()
    await chat.ask("one", date=now)
    await chat.ask("two", date=now)
    assert "skipping" in (await chat.ask("/incognito", date=now)).text


async def test_a_long_reader_delays_the_scrub_without_growing_the_log(bot, chat, admin, monkeypatch):
    monkeypatch.setattr(scrubbing, "READER_TRIES", 2)
    await bot.restart({"idle_seconds": 0.2})
    log = bot.data / "remembot.db-wal"
    with closing(sqlite3.connect(bot.data / "remembot.db", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM chats").fetchall()
        await bot.app.database.write(scrubbing.request_scrub)
        await eventually(lambda: alerts(admin) == "⚠")
        await bot.settled()
        size = log.stat().st_size
        with pytest.raises(scrubbing.ScrubFailed):
            await bot.app.memory.scrubber.scrub()
        assert log.stat().st_size == size
    await eventually(lambda: alerts(admin) == "⚠✅")


async def test_a_job_that_grows_during_its_last_try_is_still_parked(bot, chat, models):
    def nearly_given_up(db):
        sessions.relieve_idle(db, time.time() + 1)
        db.execute("UPDATE jobs SET strikes = 6")

    await chat.ask("one")
    on_save(models, say("Noted."))
    models.script("gpt-oss-120b", held := hang())
    await bot.app.database.write(nearly_given_up)
    bot.app.memory.wake()
    await held.reached.wait()
    await chat.ask("two")
    await chat.ask("/new")

    held.release()
    await bot.settled()

    assert bot.sql("SELECT DISTINCT state FROM messages") == [("parked",)]


async def test_an_edit_back_to_the_first_text_has_the_last_word(bot, chat):
    message = chat.send("I live in Porto")
    await chat.reply()
    await chat.ask("/new")
    await bot.settled()

    for city in ("Lisbon", "Lisbon", "Porto"):
        chat.edit(message, f"I live in {city}")
        await bot.settled()

    assert [text.split()[-1] for text in said(bot)] == ["Porto", "Lisbon", "Porto"]
