"""/forget, /wipe, /incognito and retention: the words leave the disk, and stay away."""

import random
import time

import pytest

from bot.mail import outbox
from memory import Database, Fact, Message, Scope, erasure, facts, history, messages
from tests.fakes.models import error, hang, save_memory
from tests.harness import OTHER, USER, eventually
from tests.memory.steps import FIRST, consolidate, learn, on_save, press, prompt, queue, saves

WORD = "Zanzibar"
DAY = 86400
both_ways = pytest.mark.parametrize("command", [f"/forget {WORD.lower()}", "/wipe"])


async def erase(chat, command):
    await chat.ask(command)
    return await press(chat, "Erase")


def churn(db):
    """Rows of many sizes that come, move and go, which leaves stray copies in SQLite's pages."""
    chance = random.Random(1)
    for number in range(600):
        text = f"{number} {WORD * (number % 3 == 0)} " + "filler " * chance.randrange(chance.choice([9, 300]))
        at = 1_700_000_000 + number * DAY / 4
        messages.store(db, USER, [Message(role="user", speaker="An", text=text, at=at)], session_id=None)
        history.append(db, USER, text, at)
        if number % 5 == 0:
            oldest = [fact.id for fact in facts.current(db, USER)[:-20]]
            facts.change(db, USER, "chat", add=[Fact(text=text[:200], at=at, source="chat")], retire=oldest)
            messages.delete(db, USER, [chance.randrange(number + 1)])


@both_ways
async def test_erased_words_are_in_no_byte_of_the_data_folder(bot, chat, telegram, command):
    await bot.app.database.write(churn)
    await learn(bot, "Bo keeps bees", chat_id=OTHER)
    await chat.ask(f"I dream of {WORD}")
    await chat.ask(f"/persona Talk like a guide in {WORD}")
    await bot.settled()
    bot.file(USER, "MEMORY.md~").write_text(f"- {WORD}")
    bot.file(USER, ".MEMORY.md.swp").write_bytes(f"b0VIM\0a line\0{WORD}\0".encode())
    bot.file(USER, "notes.txt").write_text(f"# {WORD}", "utf-16")
    assert any("history/" in name for name in bot.files_holding(WORD))

    assert "rased" in await erase(chat, command)

    assert bot.files_holding(WORD) == []
    assert not bot.file(USER, "notes.txt").exists()
    await bot.settled()
    assert bot.facts(OTHER) == ["Bo keeps bees"]
    assert bot.sql("SELECT count(*) FROM history WHERE chat_id = 7") == [(400 * (command != "/wipe"),)]
    assert WORD not in await prompt(bot, chat, "where do I dream of? filler")


async def test_forget_shows_what_it_would_erase_and_keep_erases_nothing(bot, chat):
    await learn(bot, f"An was in {WORD}", "An keeps bees")

    question = await chat.ask(f"/forget {WORD}")
    old_button = question.buttons["Erase"]
    assert list(question.buttons) == ["Erase", "Keep"]
    assert "1 fact, 1 message" in question.text
    assert f"Facts:\n• An was in {WORD}\n" in question.text
    assert await press(chat, "Keep") == "Nothing was erased."
    await chat.ask("/forget bees")
    chat.press(data=old_button, message=question)
    await bot.settled()

    assert "closed" in question.text
    assert len(bot.facts()) == 2


async def test_forget_needs_words_and_takes_them_literally(bot, chat):
    await learn(bot, "An keeps bees")

    for words in ("", "\u0301", "x" * 300):
        assert "Give me a few words" in (await chat.ask(f"/forget {words}")).text
    for words in ("%", ".*", "' OR 1 --", "erase", "bees wasps"):
        assert "Nothing that I hold" in (await chat.ask(f"/forget {words}")).text


@both_ways
async def test_running_job_does_not_bring_erased_words_back(bot, chat, models, command):
    held = hang(save_memory(f"About {WORD}.", [f"An was in {WORD}"]))
    models.script(FIRST, held)
    await queue(bot, f"I was in {WORD}", "I keep bees")
    await held.reached.wait()

    await erase(chat, command)
    held.release()
    await bot.settled()

    assert bot.files_holding(WORD) == []
    assert ["bees" in call.last for call in saves(models)[1:]] == [True] * (command != "/wipe")


@both_ways
async def test_neither_undo_nor_a_stale_editor_brings_erased_facts_back(bot, chat, command):
    await learn(bot, f"An lives in {WORD}", f"An loves {WORD}")
    buffer = bot.file(USER, "MEMORY.md").read_text()
    await consolidate(bot, "I moved", save_memory("Moved.", ["An lives in Graz"], [1]))
    await chat.ask("/memory")

    await erase(chat, command)
    await press(chat, "Undo")
    bot.file(USER, "MEMORY.md").write_text(f"{buffer}- An plays chess\n")
    await prompt(bot, chat)
    await bot.settled()

    assert bot.facts() == ["An plays chess"]
    assert bot.files_holding(WORD) == []


async def test_erased_fact_can_be_typed_into_the_file_again(bot, chat):
    await learn(bot, f"An lives in {WORD}")
    await erase(chat, f"/forget {WORD}")

    with bot.file(USER, "MEMORY.md").open("a") as file:
        file.write(f"- An lives in {WORD}\n")

    assert WORD in await prompt(bot, chat)


async def test_unsent_reply_and_unreadable_file_are_erased_too(bot, chat):
    await learn(bot, f"An was in {WORD}", "An keeps bees")
    bot.file(USER, "MEMORY.md").write_bytes(bytes(range(256)) * 4 + f"\n{WORD}".encode())

    bot.telegram.fail("sendMessage", 429, chat=USER, retry_after=60)
    await bot.app.database.write(outbox.add, Scope(chat_id=USER), f"Enjoy {WORD}!")
    matches = await bot.app.memory.forget(USER, WORD)

    assert len(matches.rows["outbox"]) == 1
    assert bot.files_holding(WORD) == []
    assert "An keeps bees" in bot.file(USER, "MEMORY.md").read_text()


async def test_scrub_and_files_follow_a_crash_right_after_the_deletion(bot):
    await bot.app.database.write(churn)
    await bot.settled()
    await bot.stop()
    async with Database.open(bot.data) as database:
        await erasure.forget(database, USER, WORD)
    (bot.data / "remembot.before-migration").write_text(WORD)
    assert bot.files_holding(WORD)

    await bot.start()

    await eventually(lambda: not bot.files_holding(WORD))


async def test_erasure_is_not_confirmed_while_the_files_still_hold_the_words(bot, chat):
    await learn(bot, f"An was in {WORD}")
    obstacle = bot.file(USER, ".HISTORY.md.new")
    obstacle.mkdir()

    await chat.ask(f"/forget {WORD}")
    chat.press("Erase")
    assert "could not yet clear" in (await chat.reply()).text
    obstacle.rmdir()

    await eventually(lambda: not bot.files_holding(WORD))


async def test_only_a_groups_administrators_erase_or_export(bot, telegram):
    await bot.restart(REMEMBOT_ALLOWED_USERS="*")
    group = telegram.group(-42, admins=[USER])
    await group.ask(f"/remember We go to {WORD}", sender=OTHER)

    for command in ("/wipe", f"/forget {WORD}", "/export"):
        assert "administrators" in (await group.ask(command, sender=OTHER)).text
    await group.ask("/wipe", sender=USER)
    group.press("Erase", sender=OTHER)
    await bot.settled()

    assert len(bot.facts(-42)) == 1


@pytest.mark.parametrize("ending", ["/incognito", "/new"])
async def test_incognito_survives_a_restart_and_ends_without_a_trace(bot, chat, models, ending):
    await learn(bot, "An keeps bees")
    await chat.ask("/incognito")
    await chat.ask(f"I dream of {WORD}")
    await bot.settled()
    await bot.restart()

    sent = await prompt(bot, chat)
    assert (WORD in sent, "An keeps bees" in sent) == (True, True)
    assert "Incognito is on" in (await chat.ask(f"/remember {WORD}")).text
    assert "found nothing" in (await chat.ask("/search dream")).text
    assert "Incognito is off" in (await chat.ask(ending)).text
    await bot.settled()

    await eventually(lambda: not bot.files_holding(WORD))
    assert len(saves(models)) == 1
    assert WORD not in await prompt(bot, chat)


@pytest.mark.parametrize(("idle", "padding"), [(0.2, 0), (1800, 500)], ids=["idle", "overlong"])
async def test_incognito_messages_are_erased_where_others_would_be_saved(unstarted, chat, models, idle, padding):
    bot = await unstarted.start({"idle_seconds": idle}, REMEMBOT_SESSION_TOKENS=500)
    await chat.ask("/incognito")

    reply = await chat.ask(WORD + " words" * padding)

    assert ("I have erased it" in reply.text) == bool(padding)
    await eventually(lambda: not bot.files_holding(WORD))
    assert "Incognito mode is on" in await prompt(bot, chat)
    assert saves(models) == []


async def test_asking_to_forget_what_is_not_held_leaves_no_trace_of_the_words(bot, chat):
    assert "Nothing that I hold" in (await chat.ask(f"/forget {WORD}")).text

    await eventually(lambda: not bot.files_holding(WORD))


async def test_new_in_a_group_does_not_end_incognito_mode(unstarted, telegram, models):
    bot = await unstarted.start(REMEMBOT_ALLOWED_USERS="*")
    group = telegram.group(-100, admins=[USER])
    assert (await group.ask("/incognito", sender=USER)).text.endswith(". /incognito ends it.")

    assert (await group.ask("/new", sender=OTHER)).text == "New session started. Incognito is still on."
    await group.ask(f"@{telegram.username} {WORD}", sender=OTHER)
    assert "Incognito is off" in (await group.ask("/incognito", sender=USER)).text

    await bot.settled()
    await eventually(lambda: not bot.files_holding(WORD))
    assert saves(models) == []


async def test_keep_days_removes_only_old_messages_that_are_consolidated(bot, models):
    await consolidate(bot, WORD, save_memory("A trip.", ["An travels"]), at=time.time() - 40 * DAY)
    await consolidate(bot, "recent", at=time.time() - 20 * DAY)
    on_save(models, error(503))
    await queue(bot, "old but unsaved", at=time.time() - 40 * DAY)

    await bot.restart(REMEMBOT_KEEP_DAYS=30)

    await eventually(lambda: not bot.files_holding(WORD))
    assert bot.sql("SELECT text FROM messages") == [("recent",), ("old but unsaved",)]
    assert (bot.facts(), bot.entries()[0]) == (["An travels"], "A trip.")
