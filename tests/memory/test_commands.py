"""/memory, undo, /remember, /search, /history and /export"""

import io
import time
import zipfile

from tests.fakes.models import hang, save_memory
from tests.harness import OTHER, USER
from tests.memory.steps import FIRST, consolidate, know, learn, press, prompt, queue


async def test_empty_memory_says_how_it_gets_filled(bot, chat):
    assert "/remember saves one now" in (await chat.ask("/memory")).text
    assert "no history yet" in (await chat.ask("/history")).text
    assert "found nothing" in (await chat.ask("/search bees")).text
    assert "for example" in (await chat.ask("/search")).text
    assert "for example" in (await chat.ask("/remember")).text


async def test_memory_shows_every_fact_in_pages_and_as_plain_text(bot, chat):
    known = [f"*Fact* <b>{number}</b>;" for number in range(40)]
    await know(bot, known, time.time())

    pages = [(await chat.ask("/memory")).text, await press(chat, "Next"), await press(chat, "Next")]

    listed = [line.partition("] ")[2] for page in pages for line in page.splitlines() if line[:1] == "•"]
    assert listed == known[::-1]
    assert "Page 3 of 3" in pages[2]


async def test_undo_walks_back_through_a_chain_of_corrections(bot, chat):
    await learn(bot, "An lives in Porto")
    for city in ("Graz", "Oslo"):
        await consolidate(bot, city, save_memory("Moved.", [f"An lives in {city}"], [1]))

    assert "+ An lives in Oslo\n− An lives in Graz" in (await chat.ask("/memory")).text
    for expected in (["An lives in Graz"], ["An lives in Porto"], []):
        assert (await press(chat, "Undo")).startswith("Undone.")
        assert bot.facts() == expected


async def test_pending_job_is_shown_and_does_not_redo_what_was_undone(bot, chat, models):
    correction = save_memory("Moved.", ["An lives in Graz"], [1])
    await learn(bot, "An lives in Porto")
    await consolidate(bot, "Graz", correction)
    held = hang()
    models.script(FIRST, held, correction)
    await queue(bot, "Graz again")
    await held.reached.wait()

    assert "Still pending" in (await chat.ask("/memory")).text
    await press(chat, "Undo")
    held.release()
    await bot.settled()

    assert bot.facts() == ["An lives in Porto"]
    assert "Still pending" not in (await chat.ask("/memory")).text


async def test_remember_saves_each_line_at_once_and_once(bot, chat, models):
    assert (await chat.ask("/remember I keep bees\n\nI am vegan")).text == "I will remember that."
    assert (await chat.ask("/remember i keep bees.")).text == "I know that already."
    assert "1,000 characters" in (await chat.ask("/remember " + "x" * 1001)).text

    assert models.calls == []
    assert bot.file(USER, "MEMORY.md").read_text().endswith("- I keep bees\n- I am vegan\n")
    assert "I am vegan" in await prompt(bot, chat)


async def test_remember_masks_a_key_that_spans_lines(bot, chat):
    key = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkq\n-----END PRIVATE KEY-----"

    assert "do not keep those" in (await chat.ask(f"/remember {key}")).text
    assert "left out" in (await chat.ask(f"/remember My key: {key}")).text

    assert bot.facts() == ["My key: [secret]"]


async def test_search_finds_archived_words_with_their_date(bot, chat):
    await consolidate(bot, "my locker is number 318", at=1_767_268_800)

    found = (await chat.ask("/search locker")).text

    assert "my locker is number 318" in found
    assert "2026-01-01" in found


async def test_history_is_paged_and_only_admins_name_other_chats(bot, chat, admin, telegram):
    for number in range(12):
        await consolidate(bot, "hi", save_memory(f"Talk {number}."))

    first = (await chat.ask("/history")).text
    assert first.index("Talk 11.") < first.index("Talk 2.")
    assert "Talk 0." in await press(chat, "Next")
    assert "Talk 11." in (await admin.ask(f"/history {USER}")).text
    assert "Only this bot's admins" in (await telegram.private(OTHER).ask(f"/history {USER}")).text


async def test_export_holds_this_chat_and_nothing_else(bot, chat):
    await learn(bot, "An sống ở Đà Nẵng")
    await learn(bot, "Bo keeps wasps", chat_id=OTHER)
    await chat.ask("not saved yet")
    await chat.ask("/incognito")
    await chat.ask("off the record")

    archive = zipfile.ZipFile(io.BytesIO((await chat.ask("/export")).document.data))

    texts = {name: archive.read(name).decode() for name in archive.namelist()}
    assert "- An sống ở Đà Nẵng" in texts["MEMORY.md"]
    assert "A talk." in texts["HISTORY.md"]
    assert "not saved yet" in texts["messages.txt"]
    assert "not saved yet" in texts["remembot.jsonl"]
    assert not any("wasps" in text or "off the record" in text for text in texts.values())


async def test_remember_keeps_in_view_a_fact_that_a_model_saved_first(bot, chat):
    await know(bot, ["An is allergic to sesame"], time.time() - 86400)

    assert (await chat.ask("/remember an is allergic to sesame")).text == "I will remember that."
    assert (await chat.ask("/remember An is allergic to sesame")).text == "I know that already."
    await chat.ask("/memory")
    assert (await press(chat, "Undo")).startswith("Undone, except for what you asked me to remember.")
    assert bot.facts() == ["an is allergic to sesame"]

    await know(bot, [f"An likes film number {number} very much" for number in range(120)], time.time())
    assert "sesame" in await prompt(bot, chat, "suggest a dinner")


async def test_facts_that_people_wrote_stay_theirs_through_export_and_import(bot, chat):
    await know(bot, ["An keeps bees"], time.time() - 86400)
    await chat.ask("/remember An is allergic to sesame")

    await bot.cli("export", "--chat", USER, "out.zip")
    await bot.cli("import", "--chat", OTHER, "out.zip")

    assert bot.sql("SELECT source FROM facts WHERE chat_id = ? ORDER BY at", OTHER) == [("import",), ("user",)]


async def test_undo_reaches_past_a_change_that_was_erased(bot, chat):
    await learn(bot, "An keeps bees")
    await learn(bot, "An was in Zanzibar")
    await chat.ask("/forget Zanzibar")
    await press(chat, "Erase")

    await chat.ask("/memory")
    await press(chat, "Undo")

    assert bot.facts() == []
