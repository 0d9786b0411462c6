from contextlib import closing
from datetime import UTC, datetime

import pytest

from memory import connect, search
from memory.search import Kind

TABLES = {Kind.MESSAGE: "messages", Kind.ENTRY: "history", Kind.FACT: "facts"}


def when(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


NOW = when("2026-06-17 12:00")  # a Wednesday


class Archive:
    """One chat. Unless given a time, each item comes a day after the last, so it has no neighbours."""

    def __init__(self, db, chat_id):
        self.db, self.id, self.clock = db, chat_id, when("2020-01-01 09:00")

    def add(self, kind, text, at, columns, **indexing):
        self.clock += 86400
        at = when(at) if at else self.clock
        row = {"chat_id": self.id, "text": text, "at": at, **columns}
        insert = f"INSERT INTO {TABLES[kind]} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        item_id = self.db.execute(insert, [*row.values()]).lastrowid
        search.index(self.db, self.id, kind, item_id, text=text, at=at, **indexing)
        return item_id

    def say(self, text, at=None, *, speaker="An", role="user", thread=0):
        columns = {"role": role, "speaker": speaker, "state": "archived"}
        return self.add(Kind.MESSAGE, text, at, columns, speaker=speaker, thread=thread)

    def reply(self, text, at=None):
        return self.say(text, at, speaker="Assistant", role="assistant")

    def entry(self, text, at=None):
        return self.add(Kind.ENTRY, text, at, {})

    def fact(self, text, at=None):
        return self.add(Kind.FACT, text, at, {"source": "chat", "added": 1})

    def erase(self, *ids, kind=Kind.MESSAGE):
        search.unindex(self.db, self.id, kind, ids)
        self.db.executemany(f"DELETE FROM {TABLES[kind]} WHERE id = ?", [(each,) for each in ids])

    def recall(self, query, **options):
        options = {"budget": search.DEFAULT_BUDGET, "now": NOW, "zone": UTC, **options}
        return search.recall(self.db, self.id, query, **options)


def index_rows(db):
    return sum(
        db.execute(f"SELECT count(*) FROM search_{table}").fetchone()[0]
        for table in ("blocks", "passages", "postings", "vectors", "signs")
    )


@pytest.fixture
def db(tmp_path):
    with closing(connect(tmp_path)) as db:
        db.execute("PRAGMA synchronous = OFF")
        yield db


@pytest.fixture
def archive(db):
    return Archive(db, 1)


@pytest.fixture
def other(db):
    return Archive(db, 2)
