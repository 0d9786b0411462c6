import itertools
import re
import sqlite3
import time
from contextlib import closing
from zoneinfo import ZoneInfo

import pytest

from bot.lock import folder_lock
from memory import StorageError, connect, database, facts, search
from tests.harness import ADMIN, OTHER, USER
from tests.ops.make_fixture import FIXTURES, GUEST

SCRIPTS = database.migrations()
VERSIONS = range(1, len(SCRIPTS) + 1)
FILLED = ("facts", "history", "messages", "jobs", "inbox", "outbox", "reminders", "access", "attempts")


def install(folder, version=VERSIONS[-1]):
    folder.mkdir()
    with closing(sqlite3.connect(folder / "remembot.db")) as db:
        db.executescript((FIXTURES / f"format-{version}.sql").read_bytes().decode())
        assert db.execute("PRAGMA user_version").fetchone() == (version,)
        return counts(db)


def counts(db):
    return {table: db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in FILLED}


def schema(db):
    rows = db.execute("SELECT name, sql FROM sqlite_master WHERE sql NOT NULL")
    return {name: re.sub(r"--.*", "", sql).split() for name, sql in rows}


def dump(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA user_version").fetchone(), list(db.iterdump())


@pytest.mark.parametrize("version", VERSIONS)
def test_each_format_opens_whole_searchable_and_with_a_fresh_schema(tmp_path, version):
    before = install(tmp_path / "old", version)

    with closing(connect(tmp_path / "old")) as db, closing(connect(tmp_path / "fresh")) as fresh:
        assert schema(db) == schema(fresh)
        assert counts(db) == before and all(before.values())
        assert [f.text for f in facts.current(db, USER)] == ["An sống ở Đà Nẵng.", "My locker is number 318"]
        assert [f.text for f in facts.as_of(db, USER, 1)] == ["An lives in Porto."]
        for query, expected in (("bees", "I live in Porto"), ("da nang", "Tôi đã chuyển")):
            assert expected in search.recall(db, USER, query, budget=2000, now=time.time(), zone=ZoneInfo("UTC"))


@pytest.mark.parametrize("version", VERSIONS)
async def test_the_bot_finishes_the_work_left_in_each_format(unstarted, chat, admin, telegram, version):
    install(unstarted.data, version)
    other = telegram.private(OTHER)
    telegram.updates.ids = itertools.count(5000)  # The fixture has seen the first ones.

    bot = await unstarted.start()
    await bot.settled()

    assert other.texts == ["Hello from the model."]
    assert any("/forget" in text for text in telegram.chats[ADMIN].texts)
    assert len(bot.entries()) == 3
    assert "Feed the bees" in (await chat.ask("/reminders")).text
    assert (await telegram.private(GUEST).ask("hi")).text == "Hello from the model."


def test_a_migration_keeps_the_data_and_drops_its_safety_copy(tmp_path, monkeypatch):
    before = install(folder := tmp_path / "data")
    monkeypatch.setattr(database, "migrations", lambda: [*SCRIPTS, "ALTER TABLE facts ADD mood TEXT"])

    with closing(connect(folder)) as db:
        assert db.execute("PRAGMA user_version").fetchone()[0] == len(SCRIPTS) + 1
        assert db.execute("SELECT mood FROM facts").fetchall() and counts(db) == before
    assert [path.name for path in folder.iterdir()] == ["remembot.db"]


def test_a_failed_migration_changes_nothing_and_leaves_the_safety_copy(tmp_path, monkeypatch):
    install(folder := tmp_path / "data")
    before = dump(folder / "remembot.db")
    monkeypatch.setattr(database, "migrations", lambda: [*SCRIPTS, "DELETE FROM facts; DROP TABLE missing"])

    with pytest.raises(StorageError):
        connect(folder)

    assert dump(folder / "remembot.db") == dump(folder / "remembot.before-migration") == before


async def test_a_newer_database_is_refused_untouched(unstarted, run):
    install(unstarted.data)
    unstarted.sql("PRAGMA user_version = 999")
    before = (unstarted.data / "remembot.db").read_bytes()

    status, output = await run("status")

    assert status == 1 and "Upgrade Remembot" in output
    assert (unstarted.data / "remembot.db").read_bytes() == before


async def test_a_command_does_not_migrate_under_an_older_running_bot(unstarted, run, monkeypatch):
    install(unstarted.data)
    monkeypatch.setattr(database, "migrations", lambda: [*SCRIPTS, "CREATE TABLE later (x)"])

    with folder_lock(unstarted.data):
        status, output = await run("status")

    assert status == 1 and "Restart it" in output
    assert unstarted.sql("PRAGMA user_version") == [(len(SCRIPTS),)]
