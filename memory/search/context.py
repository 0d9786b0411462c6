"""What search hands to a prompt: dated passages within a budget, and the facts that bear on a transcript."""

import re
from collections import Counter
from collections.abc import Collection
from datetime import tzinfo

from memory.database import Db
from memory.search import ranking, store, words
from memory.search.query import Query, parse
from memory.search.store import Kind, Passage
from memory.search.vectors import QueryVector
from memory.text import day, one_line

DEFAULT_BUDGET = 2500
"""Characters recalled for a turn."""
SHORTEST = 20
MOST_CANDIDATES = 2000
TRANSCRIPT_CHARS = 100_000
_QUOTING = re.compile(r"<(forwarded|quoted)\b(?!.*</\1>)", re.DOTALL)


def recall(
    db: Db,
    chat_id: int,
    query: str,
    *,
    budget: int,
    now: float,
    zone: tzinfo,
    skip: Collection[tuple[Kind, int]] = (),
    between: tuple[float, float] | None = None,
    vector: QueryVector | None = None,
    neighbours: bool = True,
) -> str:
    """The chat's most relevant passages, oldest first, in at most `budget` characters; "" if there are none.

    A date in the query favours that period. `between` (start included, end not) excludes all others.
    Items in `skip` are treated as if they were not indexed. Without `neighbours`, passages that only stand
    near a match are left out, as a person who searches would expect.
    """
    skipped = {i for kind in Kind for i in store.passage_ids(db, kind, (n for k, n in skip if k == kind))}
    parsed = parse(query, now, zone)
    count = min(max(budget // 20, 150), MOST_CANDIDATES)
    ranked = ranking.rank(db, chat_id, parsed, count=count, skipped=skipped, now=now, between=between, vector=vector)
    texts = store.Texts(db)
    if not neighbours and not vector:
        ranked = [passage for passage in ranked if _matches(passage, texts, parsed)] or ranked
    chosen: dict[Passage, str] = {}
    seen = Counter[tuple[str, str]]()
    room = budget + len("\n")
    for passage in ranked:
        if chosen and passage.stop - passage.start + len("[2000-01-01] A: \n") > room:
            continue
        label, text = texts.of(passage)
        piece = text[passage.start : passage.stop]
        seen[label, piece] += 1
        if not piece or seen[label, piece] > 2:
            continue
        if _QUOTING.search(text[: passage.start]):
            label += ", quoting someone else"
        head = f"[{day(passage.at, zone)}] {one_line(label)}: "
        width = room - len(head + "……\n")
        if not chosen and SHORTEST < width < len(piece) - len("……"):
            start = passage.start + _densest(piece, parsed, width)
            passage, piece = passage._replace(start=start, stop=start + width), text[start : start + width]
        piece = "…" * (passage.start > 0) + piece + "…" * (passage.stop < len(text))
        if len(head + piece) < room:
            chosen[passage] = head + piece
            room -= len(head + piece) + 1
    return _join(chosen)


def _sought(query: Query) -> set[int]:
    return {term for terms in query.words.values() for term in terms}


def _matches(passage: Passage, texts: store.Texts, query: Query) -> bool:
    label, text = texts.of(passage)
    return not _sought(query).isdisjoint(words.terms(f"{label} {text[passage.start : passage.stop]}"))


def _densest(text: str, query: Query, width: int) -> int:
    """Where to start so that `width` characters hold the most of the query, for a very small budget."""
    sought = _sought(query)
    starts: list[int] = [*range(0, len(text) - width, width // 4), len(text) - width]
    return max(reversed(starts), key=lambda start: len(sought & words.terms(text[start : start + width])))


def _join(lines: dict[Passage, str]) -> str:
    """Passages in order of time, with those that continue one another made whole again."""
    joined: list[str] = []
    previous = None
    for passage in sorted(lines, key=lambda passage: (passage.at, passage.id)):
        line = lines[passage]
        if previous == (passage.kind, passage.item_id, passage.start):
            line = joined.pop().removesuffix("…") + line.partition(": …")[2]
        joined.append(line)
        previous = passage.kind, passage.item_id, passage.stop
    return "\n".join(joined)


def related_facts(db: Db, chat_id: int, text: str, limit: int | None) -> list[int]:
    """Ids of the indexed facts that share the rarest words with `text`, best first."""
    blocks = [block for block in store.blocks(db, chat_id) if block.kind == Kind.FACT]
    if not blocks:
        return []
    lines = words.lower(text[:TRANSCRIPT_CHARS]).splitlines()
    sought = {terms for line in lines for terms in words.keywords(line).values()}
    postings = store.postings(db, blocks, {term for terms in sought for term in terms})
    total = sum(block.passages for block in blocks)
    scores: dict[int, float] = {}
    for terms in sought:
        hits = store.unpack(postings, terms)
        for hit in hits:
            scores[hit] = scores.get(hit, 0) + ranking.rarity(len(hits), total)
    passages = sorted(store.passages(db, scores), key=lambda p: (scores[p.id], p.at), reverse=True)
    return list(dict.fromkeys(passage.item_id for passage in passages))[:limit]
