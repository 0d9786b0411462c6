"""A chat's facts. Each change is a revision that can be read back and undone; none deletes a fact."""

import time
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import tzinfo
from typing import Literal

from catalog import estimate_tokens
from memory import chats, search
from memory.database import Db
from memory.secrets import mask
from memory.text import day, fence, one_line

Source = Literal["chat", "user", "file", "import", "tidy"]
BY_PEOPLE: tuple[Source, ...] = ("user", "file")

MAX_LENGTH = 1000
PROMPT_TOKENS = 1500
_DATE_TOKENS = 12


@dataclass(frozen=True, kw_only=True)
class Fact:
    text: str
    at: float
    source: Source
    id: int = 0

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.text) + _DATE_TOKENS

    def line(self, zone: tzinfo) -> str:
        return f"[{day(self.at, zone)}] {self.text}"


@dataclass(frozen=True, kw_only=True)
class Change:
    revision: int
    source: Source
    at: float
    undone: bool
    added: list[Fact]
    retired: list[Fact]


def key(text: str) -> str:
    """Equal for facts that differ only in case, spacing or a final full stop."""
    return one_line(unicodedata.normalize("NFKC", text)).casefold().rstrip(".!。 ")


def _select(db: Db, chat_id: int, condition: str, *values: float) -> list[Fact]:
    query = f"SELECT id, text, at, source FROM facts WHERE chat_id = ? AND {condition} ORDER BY at, id"
    return [Fact(**row) for row in db.execute(query, (chat_id, *values))]


def current(db: Db, chat_id: int) -> list[Fact]:
    """Oldest first."""
    return _select(db, chat_id, "retired IS NULL")


def size(db: Db, chat_id: int) -> int:
    """In tokens."""
    return sum(fact.tokens for fact in current(db, chat_id))


def as_of(db: Db, chat_id: int, revision: int) -> list[Fact]:
    return _select(db, chat_id, "added <= ? AND (retired IS NULL OR retired > ?)", revision, revision)


def by_people(db: Db, chat_id: int, what: Literal["added", "retired"], since: float) -> list[Fact]:
    revisions = f"SELECT revision FROM changes WHERE chat_id = ? AND at >= ? AND source IN {BY_PEOPLE}"
    return _select(db, chat_id, f"{what} IN ({revisions})", chat_id, since)


def for_prompt(db: Db, chat_id: int) -> list[Fact]:
    candidates = (
        "id IN (SELECT id FROM facts WHERE chat_id = ? AND retired IS NULL"
        f" ORDER BY source IN {BY_PEOPLE} DESC, at DESC, id DESC LIMIT ?)"
    )
    return within(_select(db, chat_id, candidates, chat_id, PROMPT_TOKENS // _DATE_TOKENS), PROMPT_TOKENS)


def within(facts: list[Fact], tokens: int) -> list[Fact]:
    """Those that fit, in their order. What people wrote themselves goes first, and then the newest."""
    chosen = set()
    for fact in sorted(facts, key=lambda fact: (fact.source in BY_PEOPLE, fact.at, fact.id), reverse=True):
        if (cost := fact.tokens) <= tokens:
            tokens -= cost
            chosen.add(fact.id)
    return [fact for fact in facts if fact.id in chosen]


def numbered(shown: list[Fact], zone: tzinfo) -> str:
    return fence("facts", "\n".join(f"{number}. {fact.line(zone)}" for number, fact in enumerate(shown, 1)))


def change(db: Db, chat_id: int, by: Source, *, add: Iterable[Fact] = (), retire: Collection[int] = ()) -> int:
    """Retire and add in one revision, leaving out what is known already. Returns the number added."""
    before = current(db, chat_id)
    leaving = {fact.id for fact in before}.intersection(retire)
    known = {key(fact.text) for fact in before if fact.id not in leaving}
    new = []
    for fact in add:
        text = one_line(mask(fact.text))
        if text and key(text) not in known:
            known.add(key(text))
            new.append((text, fact))
    if not new and not leaving:
        return 0

    revision = chats.revise(db, chat_id)
    db.execute("INSERT INTO changes VALUES (?, ?, ?, ?, 0)", (chat_id, revision, by, time.time()))
    search.unindex(db, chat_id, search.Kind.FACT, leaving)
    db.executemany("UPDATE facts SET retired = ? WHERE id = ?", [(revision, id_) for id_ in leaving])
    for text, fact in new:
        (fact_id,) = db.execute(
            "INSERT INTO facts (chat_id, text, at, source, added) VALUES (?, ?, ?, ?, ?) RETURNING id",
            (chat_id, text, fact.at, fact.source, revision),
        ).fetchone()
        search.index(db, chat_id, search.Kind.FACT, fact_id, text=text, at=fact.at)
    return len(new)


def pin(db: Db, chat_id: int, new: list[Fact]) -> int:
    """Add a person's facts, in place of the same ones from a model. Returns the number added."""
    keys = {key(fact.text) for fact in new}
    same = [fact.id for fact in current(db, chat_id) if fact.source not in BY_PEOPLE and key(fact.text) in keys]
    return change(db, chat_id, "user", add=new, retire=same)


def last_model_change(db: Db, chat_id: int) -> Change | None:
    """The latest change that a model proposed, other than those undone or erased."""
    row = db.execute(
        "SELECT revision FROM changes WHERE chat_id = ? AND source IN ('chat', 'tidy') AND NOT undone"
        " AND EXISTS (SELECT 1 FROM facts WHERE chat_id = changes.chat_id AND revision IN (added, retired))"
        " ORDER BY revision DESC LIMIT 1",
        (chat_id,),
    ).fetchone()
    return _change(db, chat_id, row[0]) if row else None


def _change(db: Db, chat_id: int, revision: int) -> Change | None:
    query = "SELECT revision, source, at, undone FROM changes WHERE chat_id = ? AND revision = ?"
    if (row := db.execute(query, (chat_id, revision)).fetchone()) is None:
        return None
    added, retired = (_select(db, chat_id, f"{column} = ?", revision) for column in ("added", "retired"))
    return Change(**row, added=added, retired=retired)


def undo(db: Db, chat_id: int, revision: int) -> list[Fact] | None:
    """Take back one revision. Later ones stand. Returns its facts that stay pinned, or None if undone already."""
    made = _change(db, chat_id, revision)
    if made is None or made.undone:
        return None
    db.execute("UPDATE changes SET undone = 1 WHERE chat_id = ? AND revision = ?", (chat_id, revision))
    # By text, since undoing a later revision has given these facts new ids.
    added = {key(fact.text) for fact in made.added}
    same = [fact for fact in current(db, chat_id) if key(fact.text) in added]
    leaving = [fact.id for fact in same if fact.source not in BY_PEOPLE]
    change(db, chat_id, "user", add=made.retired, retire=leaving)
    if made.source == "tidy":  # Or the next save would bring the same tidy-up again.
        chats.set_option(db, chat_id, "tidy_size", size(db, chat_id))
    return [fact for fact in same if fact.source in BY_PEOPLE]
