import asyncio
import random
import sqlite3
import zipfile
from contextlib import closing

import pytest

from bot.ops import backup
from memory import StorageError, connect
from tests.fakes.models import hang, save_memory
from tests.harness import USER, InProcess, eventually
from tests.ops.test_formats import install

MODELS = '[models."gpt-6-luna"]\nlabel = "Moon"\n'


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return b"".join(archive.read(name) for name in archive.namelist())


@pytest.fixture
def twin(telegram, models, tmp_path):
    return InProcess(telegram, models, tmp_path / "twin")


@pytest.fixture
def saved(tmp_path):
    install(folder := tmp_path / "source")
    (folder / "models.toml").write_text(MODELS)
    with closing(connect(folder)) as db:
        backup.write(db, folder, tmp_path / "saved.zip")
    return tmp_path / "saved.zip"


async def test_a_backup_under_load_restores_the_same_facts_history_and_jobs(unstarted, twin, telegram, models, run):
    def consolidate(call):
        if "save_memory" in call.tools:
            token = call.last.partition("token-")[2].split()[0]
            return hang() if token == "stuck" else save_memory(f"Entry {token}", [f"Fact {token}"])
        return None

    async def talk(chat):
        for turn in range(10**6):
            await chat.ask(f"token-{chat.id}x{turn} is mine")
            await chat.ask("/new")

    models.default = consolidate
    bot = await unstarted.start(REMEMBOT_ALLOWED_USERS="*", REMEMBOT_MESSAGES_PER_MINUTE=10**6)
    await telegram.private(50).ask("token-stuck here")
    await telegram.private(50).ask("/new")
    talkers = [asyncio.create_task(talk(telegram.private(100 + number))) for number in range(4)]
    await eventually(lambda: len(bot.sql("SELECT 1 FROM history")) >= 8)
    queries = ("SELECT * FROM facts", "SELECT id, chat_id, text, at FROM history")
    before = [set(bot.sql(query)) for query in queries]

    assert (await bot.cli("backup", "load.zip"))[0] == 0

    for talker in talkers:
        talker.cancel()
    await bot.stop()
    assert (await run("restore", "load.zip", REMEMBOT_DATA_DIR=twin.data))[0] == 0
    for query, earlier in zip(queries, before, strict=True):
        assert earlier < set(twin.sql(query)) <= set(bot.sql(query))

    def tokens(query):
        return sorted(text.replace("token-", "x ").split()[1] for (text,) in twin.sql(query))

    # One instant: each message is either saved as a fact and an entry, or still waits with its job.
    said = "SELECT text FROM messages WHERE role = 'user' AND state"
    assert tokens(f"{said} = 'archived'") == tokens("SELECT text FROM facts") == tokens("SELECT text FROM history")
    sealed = tokens(f"{said} = 'live' AND session_id IN (SELECT id FROM sessions WHERE sealed)")
    assert "stuck" in sealed and sealed == tokens(f"{said} = 'live' AND session_id IN (SELECT session_id FROM jobs)")
    stuck = "SELECT * FROM jobs WHERE chat_id = 50"
    assert twin.sql(stuck) == bot.sql(stuck)
    # The stopped bot's own file may lag behind its database.
    saved = [text for (text,) in bot.sql("SELECT text FROM history WHERE chat_id = 100 ORDER BY at, id")]
    assert twin.entries(100) == saved[: len(twin.entries(100))] != []


async def test_a_backup_is_private_and_holds_edits_and_models_but_no_secret(bot, twin, chat, run, tmp_path):
    for text in ("/remember I keep bees", "/remember I drink tea", "/remember Zanzibar is home", "/forget zanzibar"):
        await chat.ask(text)
    chat.press("Erase")
    await eventually(lambda: len(bot.facts()) == 2)
    await chat.ask("/incognito")
    await chat.ask("Quetzal is between us")
    await bot.settled()
    await bot.stop()
    with closing(sqlite3.connect(bot.data / "remembot.db")) as db:
        db.executescript(
            "PRAGMA secure_delete = OFF; CREATE TABLE t AS SELECT 'Unscrubbed' FROM spending; DROP TABLE t"
        )
    assert bot.files_holding("Unscrubbed")
    (bot.data / "models.toml").write_text(MODELS)
    (bot.data / ".env").write_text("XAI_API_KEY=xai-hush-hush\n")
    memory = bot.file(USER, "MEMORY.md")
    memory.write_text(memory.read_text().replace("tea", "maté"), "utf-8-sig", newline="\r\n")
    twin.data.mkdir(parents=True)
    for name in (".env", "remembot.lock"):
        (twin.data / name).touch()

    assert (await run("backup", "b.zip"))[0] == 0
    assert (await run("restore", "b.zip", REMEMBOT_DATA_DIR=twin.data))[0] == 0

    assert (tmp_path / "b.zip").stat().st_mode & 0o777 == 0o600
    held = contents(tmp_path / "b.zip").lower()
    for secret in ("zanzibar", "quetzal", "unscrubbed", "hush", "fake-groq-key", bot.telegram.token.lower()):
        assert secret.encode() not in held
    assert twin.facts() == ["I keep bees", "I drink maté"]
    assert "- I drink maté" in twin.file(USER, "MEMORY.md").read_text()
    assert (twin.data / "models.toml").read_text() == MODELS
    assert twin.data.stat().st_mode & 0o777 == 0o700


async def test_an_unreadable_memory_file_is_named_and_the_facts_are_kept(unstarted, run, tmp_path):
    install(unstarted.data)
    (path := unstarted.file(USER, "MEMORY.md")).parent.mkdir(parents=True)
    path.write_bytes(bytes(range(256)))

    status, output = await run("backup", "b.zip")

    assert status == 0 and str(path) in output and b"locker" in contents(tmp_path / "b.zip")


async def test_backup_replaces_only_an_earlier_backup(unstarted, run, tmp_path):
    assert "no database" in (await run("backup", "b.zip"))[1]
    install(unstarted.data)
    (tmp_path / "notes.txt").write_text("mine")

    for target, cause in (("notes.txt", "not an earlier"), ("data/b.zip", "data folder"), ("no/b.zip", "Cannot write")):
        status, output = await run("backup", target)
        assert status == 1 and cause in output
    assert [(await run("backup", "b.zip"))[0] for _ in range(2)] == [0, 0]

    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b.zip", "data", "notes.txt"]


async def test_restore_refuses_to_overwrite(bot, chat, saved, run):
    await chat.ask("/remember I keep bees")

    status, output = await run("restore", saved)

    assert status == 1 and "not empty" in output and bot.facts() == ["I keep bees"]


def test_a_damaged_backup_is_refused_leaving_nothing_or_restores_intact(saved, tmp_path):
    whole, expected, rng, refused = saved.read_bytes(), contents(saved), random.Random(1), 0
    places = [*rng.sample(range(len(whole)), 15), *range(0, 45, 2), *range(len(whole) - 150, len(whole), 2)]
    flipped = [whole[:at] + bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :] for at in places]
    for number, data in enumerate([b"", whole[:-1], whole[: len(whole) // 2], *flipped]):
        saved.write_bytes(data)
        try:
            backup.restore(saved, folder := tmp_path / f"restored-{number}")
        except StorageError as error:
            assert "damaged" in str(error) and not folder.exists()
            refused += 1
        else:  # A date or a file mode in the zip's headers was hit.
            assert contents(saved) == expected and (folder / "models.toml").exists()
    assert refused > 40


@pytest.mark.parametrize(
    ("script", "name", "mark", "cause"),
    [
        ("PRAGMA user_version = 999", "remembot.db", backup.MARK, "newer Remembot"),
        ("PRAGMA user_version = 0", "remembot.db", backup.MARK, "not made by"),
        ("DROP TABLE chats", "remembot.db", backup.MARK, "damaged"),
        ("", "../remembot.db", backup.MARK, "not made by"),
        ("", "remembot.db", b"", "not made by"),
    ],
)
async def test_a_foreign_or_newer_file_is_refused(unstarted, run, tmp_path, script, name, mark, cause):
    with closing(connect(tmp_path / "source")) as db:
        db.executescript(script)
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.comment = mark
        archive.write(tmp_path / "source" / "remembot.db", name)
        archive.writestr("models.toml", "")
    unstarted.data.mkdir()

    status, output = await run("restore", "other.zip")

    assert status == 1 and cause in output and not list(unstarted.data.iterdir())
