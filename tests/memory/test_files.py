"""MEMORY.md, HISTORY.md and the monthly files."""

import asyncio
import zipfile
from contextlib import nullcontext

import pytest

from bot.lock import folder_lock
from memory import history
from memory.files import memory_file
from memory.files import sync as files
from tests.fakes.models import hang, save_memory
from tests.harness import USER, eventually
from tests.memory.steps import FIRST, alerts, learn, prompt, queue, saves

KNOWN = ["An keeps bees", "An lives in Porto", "An sống ở 杭州"]
JANUARY = 1_767_268_800
HOUR = 3600


@pytest.fixture
async def path(bot):
    await learn(bot, *KNOWN)
    return bot.file(USER, "MEMORY.md")


def save_by_renaming(path, text):
    path.with_suffix(".tmp").write_text(text, "utf-8")
    path.with_suffix(".tmp").replace(path)


async def synced(bot):
    await bot.app.memory.files.sync(USER)
    return bot.facts()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
async def test_edits_count_from_the_next_turn_in_any_encoding(bot, chat, path, encoding):
    text = path.read_text("utf-8").replace("- An keeps bees\n", "").replace("Porto", "Graz")
    path.write_text(f"{text}\n* An wants a piñata\n", encoding, errors="replace", newline="\r\n")

    sent = await prompt(bot, chat)

    assert bot.facts() == ["An sống ở 杭州", "An lives in Graz", "An wants a piñata"]
    assert ("piñata" in sent, "Porto" in sent, "bees" in sent) == (True, False, False)
    assert "- An wants a piñata\n" in path.read_text("utf-8")


async def test_line_added_in_another_encoding_garbles_no_fact(bot):
    await learn(bot, "An's café is in São Paulo")

    with bot.file(USER, "MEMORY.md").open("a", encoding="cp1252") as file:
        file.write("- An wants a piñata\n")

    assert await synced(bot) == ["An's café is in São Paulo", "An wants a piñata"]


@pytest.mark.parametrize("content", [None, b"", b" \r\n"])
async def test_missing_or_empty_file_changes_nothing_and_is_written_again(bot, path, content):
    before = path.read_bytes()
    path.unlink() if content is None else path.write_bytes(content)

    assert await synced(bot) == KNOWN
    assert path.read_bytes() == before


async def test_unreadable_file_is_reported_once_and_never_overwritten(bot, admin, path):
    junk = bytes(range(256)) * 4
    path.write_bytes(junk)

    await learn(bot, "An plays chess")
    await learn(bot, "An plays go")
    assert (path.read_bytes(), bot.facts()) == (junk, [*KNOWN, "An plays chess", "An plays go"])
    assert len(bot.entries()) == 3
    path.unlink()
    await synced(bot)
    await bot.settled()

    assert "An plays go" in path.read_text("utf-8")
    assert alerts(admin) == "⚠✅"


async def test_editor_that_empties_the_file_before_writing_loses_nothing(bot, path):
    text = path.read_text("utf-8")

    with path.open("w", encoding="utf-8") as editor:
        syncing = asyncio.create_task(synced(bot))
        await asyncio.sleep(files.SAVING_SECONDS / 2)
        editor.write(f"{text}- An plays chess\n")

    assert await syncing == [*KNOWN, "An plays chess"]


async def test_stale_buffer_applies_its_own_edits_and_undoes_no_later_change(bot, models, path):
    buffer = path.read_text("utf-8")
    models.script(FIRST, save_memory("Moved.", ["An lives in Graz"], [2]))
    await queue(bot, "I moved to Graz")
    await bot.settled()

    save_by_renaming(path, buffer.replace("bees", "wasps"))

    assert await synced(bot) == ["An sống ở 杭州", "An lives in Graz", "An keeps wasps"]


async def test_edit_made_during_a_job_stands(bot, models, path):
    answer = save_memory("Bees.", ["An keeps bees", "An sells honey"])
    held = hang(answer)
    models.script(FIRST, held, answer)
    await queue(bot, "my bees make honey, which I sell")
    await held.reached.wait()

    save_by_renaming(path, path.read_text("utf-8").replace("bees", "wasps"))
    held.release()
    await bot.settled()

    assert bot.facts() == [*KNOWN[1:], "An sells honey", "An keeps wasps"]
    assert "wasps" in saves(models)[-1].last
    assert bot.entries() == ["A talk.", "Bees."]


@pytest.mark.parametrize("step", ["_write_history", "_record"])
async def test_files_are_mended_after_a_crash_between_commit_and_write(bot, models, path, monkeypatch, step):
    crashed = []

    def crash(*_):
        crashed.append(True)
        raise RuntimeError("the process dies here")

    with monkeypatch.context() as patch:
        patch.setattr(files, step, crash)
        models.script(FIRST, save_memory("Chess.", ["An plays chess"], [1]))
        await queue(bot, "I play chess")
        await eventually(lambda: crashed)
        await bot.stop()
    await bot.start()
    await bot.settled()

    assert memory_file.parse(path.read_bytes()).texts == bot.facts() == [*KNOWN[1:], "An plays chess"]
    assert bot.entries() == ["A talk.", "Chess."]
    assert bot.sql("SELECT DISTINCT source FROM changes") == [("chat",)]
    assert len(saves(models)) == 2


async def add_entries(bot, numbers, chat_id=USER):
    def add(db):
        for number in numbers:
            history.append(db, chat_id, f"entry {number}", JANUARY + 5 * HOUR * number)

    await bot.app.database.write(add)
    await bot.settled()


def rolled(bot, chat_id=USER):
    months = sorted(bot.file(chat_id, "history").iterdir())
    lines = [(path.stem, line) for path in months for line in path.read_text().splitlines()[2:]]
    assert all(line.startswith(f"[{month}-") for month, line in lines)
    return [line.partition("] ")[2] for _, line in lines]


async def test_history_keeps_the_newest_500_and_rolls_the_rest_into_months(bot, chat):
    await add_entries(bot, range(1, 501))
    assert not bot.file(USER, "history").exists()

    for numbers in (range(501, 700), [700], [0]):
        await add_entries(bot, numbers)
    everything = [f"entry {number}" for number in range(701)]
    assert (rolled(bot), bot.entries()) == (everything[:201], everything[201:])

    await chat.ask("/timezone Pacific/Auckland")
    assert rolled(bot) + bot.entries() == everything


async def test_monthly_files_survive_a_move_that_is_announced_twice(bot):
    await add_entries(bot, range(510), chat_id=-42)

    for _ in range(2):
        await bot.app.memory.move(-42, -10042)

    assert rolled(bot, -10042) == [f"entry {number}" for number in range(10)]
    assert not bot.file(-42, "").exists()


async def test_folder_that_cannot_be_written_is_reported_and_caught_up(bot, admin):
    (bot.data / "chats").write_text("in the way")

    await queue(bot, "hello")
    await eventually(lambda: alerts(admin) and bot.sql("SELECT 1 FROM history"))
    (bot.data / "chats").unlink()
    await bot.settled()

    assert len(bot.entries()) == 1
    assert "cannot write" in " ".join(admin.texts)


async def test_an_admins_own_file_among_the_months_stays_until_its_words_are_erased(bot, chat):
    await chat.ask("/remember An was in Zanzibar")
    (notes := bot.file(USER, "history") / "notes.md").parent.mkdir()
    notes.write_text("Ask about Zanzibar")

    await chat.ask("/remember An keeps bees")
    assert notes.exists()

    await bot.app.memory.forget(USER, "zanzibar")
    assert not notes.exists()


@pytest.mark.parametrize("running", [False, True])
async def test_the_export_command_has_the_edits_that_no_turn_has_read_yet(bot, chat, running):
    await chat.ask("/remember An keeps bees")
    if not running:
        await bot.stop()
    path = bot.file(USER, "MEMORY.md")
    path.write_text(path.read_text().replace("bees", "goats"))

    with folder_lock(bot.data) if running else nullcontext():
        assert await bot.cli("export", "--chat", USER, "out.zip") == (0, "Wrote out.zip.\n", "")

    assert zipfile.Path(bot.folder / "out.zip", "MEMORY.md").read_text().endswith("\n\n- An keeps goats\n")
