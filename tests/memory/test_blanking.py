"""Scrubbing a large database in place: what is erased goes, and nothing else changes."""

import asyncio
import random

import pytest

from memory import Database
from memory.forgetting import blanking
from memory.forgetting.scrubbing import Scrubber, request_scrub
from tests.harness import Installation

OWNERS = range(6)


def litter(db, seed):
    """Rows of several owners that grow in place, so that SQLite moves them; some span overflow pages."""
    chance = random.Random(seed)
    db.execute("CREATE TABLE said (id INTEGER PRIMARY KEY, owner, text, state)")
    db.execute("CREATE INDEX said_text ON said (substr(text, 1, 200))")
    for number in range(4000):
        owner = chance.choice(OWNERS)
        text = f"{number} " + f"quokka{owner} \r\x05" * chance.randint(1, chance.choice([50] * 30 + [2000]))
        db.execute("INSERT INTO said VALUES (NULL, ?, ?, 'live')", (owner, text))
        if number % 50 == 0:
            db.execute("UPDATE said SET state = 'archived' WHERE owner = ?", (chance.choice(OWNERS),))


@pytest.mark.parametrize("seed", range(3))
async def test_litter_goes_while_writes_go_on_and_every_row_stays(telegram, models, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(blanking, "FEWEST_PAGES", 0)
    folder = Installation(telegram, models, tmp_path)
    chance, expected = random.Random(seed), {}

    async def keep_writing():
        while True:
            row = chance.choice(list(expected))
            expected[row] = (expected[row][0], "x" * chance.randrange(300))
            await database.write(lambda db: db.execute(update, (expected[row][1], row)).rowcount)  # noqa: B023
            if done:
                return

    def rows(db):
        return {row[0]: tuple(row[1:]) for row in db.execute("SELECT id, text, state FROM said")}

    def traces():
        return [owner for owner in OWNERS[1:] if folder.files_holding(f"quokka{owner}")]

    async with Database.open(folder.data) as database:
        await database.write(litter, seed)
        for owner in OWNERS[1:]:
            await database.write(lambda db, who: db.execute("DELETE FROM said WHERE owner = ?", (who,)).rowcount, owner)
        await database.write(request_scrub)
        await database.maintain(lambda db: db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall())
        assert traces(), "secure_delete alone was enough, so this proves nothing"
        expected, update, done = await database.read(rows), "UPDATE said SET state = ? WHERE id = ?", False
        size = (folder.data / "remembot.db").stat().st_size

        writing = asyncio.create_task(keep_writing())
        await Scrubber(database).scrub()
        await asyncio.sleep(0.1)  # Pages that the writer had cached must not bring the litter back.
        done = True
        await writing

        assert traces() == []
        assert await database.read(rows) == expected
    assert folder.sql("PRAGMA integrity_check") == [("ok",)]
    assert (folder.data / "remembot.db").stat().st_size >= size


async def test_a_database_with_pointer_maps_is_rebuilt_instead(tmp_path, monkeypatch):
    monkeypatch.setattr(blanking, "FEWEST_PAGES", 0)
    async with Database.open(tmp_path) as database:
        assert await database.read(blanking.suits)
        await database.maintain(lambda db: db.executescript("PRAGMA auto_vacuum = FULL; VACUUM").close())
        assert not await database.read(blanking.suits)
