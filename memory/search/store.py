"""The inverted index: adding, removing and reading passages.

Postings are grouped in blocks that belong to one chat. A new message touches only its block's few pages,
a query reads only its chat's blocks, and erasing rewrites them with no tombstone left behind.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

from memory.database import Db
from memory.search.dates import Span
from memory.search.words import is_personal, lower, name_terms, terms
from memory.secrets import mask
from memory.text import cuts

BLOCK = 1024
PASSAGE = 600
"""The most characters in a passage."""
GAP = 8
"""Ids left unused between passages that are not neighbours."""
PAUSE = 6 * 3600
"""Messages further apart in seconds are not neighbours."""
_THREAD_IDS = 2**32
_FIRST_PLACE = 0x100
IN_LIST = "IN (SELECT value FROM json_each(?))"


class Kind(IntEnum):
    MESSAGE = 0
    ENTRY = 1
    FACT = 2


class Item(NamedTuple):
    id: int
    text: str
    at: float
    speaker: str = ""


class Block(NamedTuple):
    id: int
    kind: int
    last_id: int
    passages: int
    earliest: float
    latest: float
    model: str


class Passage(NamedTuple):
    id: int
    kind: int
    item_id: int
    at: float
    start: int
    stop: int
    worth: float
    role: str | None


def _worth(text: str) -> float:
    """People's statements about themselves hold more answers than their questions do."""
    return (1.25 if is_personal(lower(text)) else 1) * (0.75 if text.endswith(("?", "？", "؟")) else 1)


def index(
    db: Db, chat_id: int, kind: Kind, item_id: int, *, text: str, at: float, speaker: str = "", thread: int = 0
) -> None:
    """Make a stored row findable. Its neighbours are the messages indexed next to it in its thread."""
    index_many(db, chat_id, kind, [Item(item_id, text, at, speaker)], thread=thread)


def index_many(db: Db, chat_id: int, kind: Kind, items: Iterable[Item], *, thread: int = 0) -> None:
    """Like `index` for each item in turn, and several times faster for batches of a thousand."""
    last_id, last_at = db.execute(
        "SELECT last_id, coalesce((SELECT at FROM search_passages WHERE id = last_id), 0) FROM search_blocks "
        "WHERE chat_id = ? AND kind = ? AND thread = ? ORDER BY id DESC LIMIT 1",
        (chat_id, kind, thread),
    ).fetchone() or (_new_thread(db), 0)
    rows = defaultdict[int, list[tuple[int, int, int, float, int, int, float]]](list)
    postings = defaultdict[int, defaultdict[int, str]](lambda: defaultdict(str))
    for item in items:
        if kind != Kind.MESSAGE or abs(item.at - last_at) > PAUSE:
            last_id += GAP
        last_at, text = item.at, mask(item.text)
        for start, stop in cuts(text, PASSAGE):
            if not (piece := text[start:stop].strip()):
                continue
            last_id += 1
            rows[last_id // BLOCK].append((last_id, int(kind), item.id, item.at, start, stop, _worth(piece)))
            places, place = postings[last_id // BLOCK], _place(last_id)
            for term in terms(piece) | name_terms(item.speaker):
                places[term] += place
    for block, added in rows.items():
        times = [row[3] for row in added]
        db.executemany("INSERT INTO search_passages VALUES (?, ?, ?, ?, ?, ?, ?)", added)
        db.executemany(
            "INSERT INTO search_postings VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET places = places || excluded.places",
            [(block, *posting) for posting in sorted(postings[block].items())],
        )
        db.execute(
            "INSERT INTO search_blocks (id, chat_id, kind, thread, last_id, passages, earliest, latest) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
            "last_id = excluded.last_id, passages = passages + excluded.passages, "
            "earliest = min(earliest, excluded.earliest), latest = max(latest, excluded.latest)",
            (block, chat_id, kind, thread, added[-1][0], len(added), min(times), max(times)),
        )


def _new_thread(db: Db) -> int:
    highest: int = db.execute("SELECT coalesce(max(id), 0) FROM search_blocks").fetchone()[0]
    return (highest * BLOCK // _THREAD_IDS + 1) * _THREAD_IDS


def _place(passage_id: int) -> str:
    return chr(_FIRST_PLACE + passage_id % BLOCK)


def id_range(block: int) -> tuple[int, int]:
    return block * BLOCK, (block + 1) * BLOCK - 1


def passage_ids(db: Db, kind: Kind, item_ids: Iterable[int]) -> list[int]:
    rows = db.execute(
        f"SELECT id FROM search_passages WHERE kind = ? AND item_id {IN_LIST}", (kind, json.dumps([*item_ids]))
    )
    return [row[0] for row in rows]


def unindex(db: Db, chat_id: int, kind: Kind, item_ids: Iterable[int]) -> None:
    """Remove every trace of the items. Ids that are not indexed in this chat are ignored."""
    doomed = defaultdict[int, list[int]](list)
    for passage_id in passage_ids(db, kind, item_ids):
        doomed[passage_id // BLOCK].append(passage_id)
    for block in blocks(db, chat_id):
        ids = doomed.get(block.id, [])
        if len(ids) == block.passages:
            _drop_block(db, block.id)
        elif ids:
            _thin_block(db, block.id, ids)


def _thin_block(db: Db, block: int, ids: list[int]) -> None:
    db.execute(f"DELETE FROM search_passages WHERE id {IN_LIST}", (json.dumps(ids),))
    # A vector is made from its passage and the one before, so the next passage must be embedded again.
    tainted = ids + [i + 1 for i in ids if (i + 1) % BLOCK]
    db.execute(f"DELETE FROM search_vectors WHERE id {IN_LIST}", (json.dumps(tainted),))
    gone = "".join(map(_place, ids))
    without = str.maketrans("", "", gone)
    rows = db.execute(
        "SELECT term, places FROM search_postings WHERE block = ? AND places GLOB ?", (block, f"*[{gone}]*")
    )
    db.executemany(
        "UPDATE search_postings SET places = ? WHERE block = ? AND term = ?",
        [(places.translate(without), block, term) for term, places in rows],
    )
    db.execute("DELETE FROM search_postings WHERE block = ? AND places = ''", (block,))
    recount(db, block)


def recount(db: Db, block: int) -> None:
    """Bring what sums up a block into line with its passages and vectors."""
    rows = db.execute("SELECT id, signs FROM search_vectors WHERE id BETWEEN ? AND ?", id_range(block)).fetchall()
    db.execute("DELETE FROM search_signs WHERE block = ?", (block,))
    if rows:
        ids, signs = zip(*rows, strict=True)
        db.execute("INSERT INTO search_signs VALUES (?, ?, ?)", (block, ",".join(map(str, ids)), b"".join(signs)))
    db.execute(
        "UPDATE search_blocks SET vectors = ?, (passages, earliest, latest) = "
        "(SELECT count(*), min(at), max(at) FROM search_passages WHERE id BETWEEN ? AND ?) WHERE id = ?",
        (len(rows), *id_range(block), block),
    )


def _drop_block(db: Db, block: int) -> None:
    for table in ("search_passages", "search_vectors"):
        db.execute(f"DELETE FROM {table} WHERE id BETWEEN ? AND ?", id_range(block))
    for table in ("search_postings", "search_signs"):
        db.execute(f"DELETE FROM {table} WHERE block = ?", (block,))
    db.execute("DELETE FROM search_blocks WHERE id = ?", (block,))


def drop_chat(db: Db, chat_id: int) -> None:
    for block in blocks(db, chat_id):
        _drop_block(db, block.id)


def move_chat(db: Db, old_id: int, new_id: int) -> None:
    """Add one chat's index to another's."""
    db.execute("UPDATE search_blocks SET chat_id = ? WHERE chat_id = ?", (new_id, old_id))


def blocks(db: Db, chat_id: int) -> list[Block]:
    """The chat's blocks, oldest first."""
    columns = ", ".join(Block._fields)
    rows = db.execute(f"SELECT {columns} FROM search_blocks WHERE chat_id = ? ORDER BY latest, id", (chat_id,))
    return [Block(*row) for row in rows]


def postings(db: Db, among: Sequence[Block], wanted: Collection[int]) -> dict[int, list[tuple[int, str]]]:
    """For each wanted term, its blocks and its places in them. `unpack` reads them."""
    found: dict[int, list[tuple[int, str]]] = {term: [] for term in wanted}
    for term, block, places in db.execute(
        f"SELECT term, block, places FROM search_postings WHERE block {IN_LIST} AND term {IN_LIST}",
        (json.dumps([block.id for block in among]), json.dumps([*wanted])),
    ):
        found[term].append((block, places))
    return found


def unpack(found: dict[int, list[tuple[int, str]]], wanted: Iterable[int]) -> set[int]:
    """The passages that have any of the wanted terms."""
    ids = set[int]()
    for block, places in {row for term in wanted for row in found[term]}:
        base = block * BLOCK - _FIRST_PLACE
        ids.update([base + place for place in map(ord, places)])
    return ids


def during(db: Db, among: Sequence[Block], spans: Iterable[Span]) -> set[int]:
    """The ids of passages within the spans, and perhaps some ids that no passage has."""
    ids = set[int]()
    for start, end in spans:
        for block in among:
            if start <= block.earliest and block.latest < end and block.passages > BLOCK * 0.9:
                ids.update(range(block.id * BLOCK, block.last_id + 1))
            elif start <= block.latest and block.earliest < end:
                rows = db.execute(
                    "SELECT id FROM search_passages WHERE id BETWEEN ? AND ? AND at >= ? AND at < ?",
                    (*id_range(block.id), start, end),
                )
                ids.update(row[0] for row in rows)
    return ids


def passages(db: Db, ids: Iterable[int]) -> list[Passage]:
    rows = db.execute(
        f"SELECT p.*, role FROM search_passages p LEFT JOIN messages m ON kind = {Kind.MESSAGE:d} "
        f"AND m.id = item_id WHERE p.id {IN_LIST} ORDER BY p.id",
        (json.dumps([*ids]),),
    )
    return list(map(Passage._make, rows))


class Texts:
    """Reads passages from their items' own tables, fetching and masking each item once."""

    def __init__(self, db: Db) -> None:
        self._db = db
        self._items: dict[tuple[int, int], tuple[str, str]] = {}

    def of(self, passage: Passage) -> tuple[str, str]:
        """The label and the whole masked text of the passage's item, both blank if it is gone."""
        key = passage.kind, passage.item_id
        if key not in self._items:
            source = (
                "iif(role = 'document', 'Document ' || speaker, speaker), text FROM messages",
                "'Summary', text FROM history",
                "'Fact', text FROM facts",
            )[passage.kind]
            label, text = self._db.execute(f"SELECT {source} WHERE id = ?", key[1:]).fetchone() or ("", "")
            self._items[key] = label, mask(text)
        return self._items[key]
