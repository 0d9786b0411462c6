"""Getting embeddings from a model: for passages in the background, and for a query while a turn waits."""

import asyncio
import math
import operator
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from statistics import fmean
from time import monotonic
from typing import NamedTuple

import structlog

from catalog import NoModelAnswered
from memory.database import Database, Db
from memory.search import store, vectors, words
from memory.search.vectors import QueryVector
from memory.secrets import mask

log = structlog.get_logger()

BATCH = 64
CONTEXT_CHARS = 300
BATCH_TIMEOUT = 60.0
QUERY_TIMEOUT = 1.5
QUERY_REST = 60.0
QUERY_CHARS = 1000
FIRST_PAUSE, LONGEST_PAUSE = 2.0, 600.0
IDLE_CHECK = 60.0
"""Seconds between looks for passages that another process has added."""
_UNRELATED = (
    "Sam: The bolts go in before the second coat of varnish.",
    "Ana: I think the ferry was late because of the fog.",
    "Lee: Invoices are numbered by quarter, then by region.",
    "Kim: Wow, I never knew that moss could grow on glass!",
)


class _Batch(NamedTuple):
    block: int
    texts: dict[int, str]
    sources: list[store.Passage]


def _next_batch(db: Db, model_id: str) -> _Batch | None:
    """Each passage goes with the one before it, without which "Yes, on Friday" means nothing."""
    row = db.execute(
        "SELECT id, model = ?1 FROM search_blocks "
        "INDEXED BY search_blocks_finished WHERE finished < ?1 OR finished > ?1 LIMIT 1",
        (model_id,),
    ).fetchone()
    if row is None:
        return None
    block, same_model = row
    missing = db.execute(
        "SELECT id FROM search_passages p WHERE id BETWEEN ? AND ? "
        "AND NOT (? AND EXISTS (SELECT 1 FROM search_vectors WHERE id = p.id)) ORDER BY id LIMIT ?",
        (*store.id_range(block), same_model, BATCH),
    )
    ids = [row[0] for row in missing]
    sources = store.passages(db, {*ids, *(i - 1 for i in ids if i % store.BLOCK)})
    reader = store.Texts(db)
    lines = {p.id: f"{label}: {text[p.start : p.stop]}\n" for p in sources for label, text in [reader.of(p)]}
    texts = {i: (lines.get(i - 1, "")[-CONTEXT_CHARS:] + lines[i]).strip() for i in ids}
    return _Batch(block, texts, sources)


def _save(db: Db, model_id: str, batch: _Batch, packed: list[tuple[bytes, bytes]]) -> None:
    """Store the batch's vectors, unless a passage was erased meanwhile: then it is read afresh."""
    if store.passages(db, (passage.id for passage in batch.sources)) != batch.sources:
        return
    db.execute(
        "DELETE FROM search_vectors WHERE id BETWEEN ? AND ? AND (SELECT model FROM search_blocks WHERE id = ?) != ?",
        (*store.id_range(batch.block), batch.block, model_id),
    )
    db.executemany(
        "INSERT OR REPLACE INTO search_vectors VALUES (?, ?, ?)",
        [(passage_id, *vector) for passage_id, vector in zip(batch.texts, packed, strict=True)],
    )
    db.execute("UPDATE search_blocks SET model = ? WHERE id = ?", (model_id, batch.block))
    store.recount(db, batch.block)


def _cosine(a: Sequence[float], b: Sequence[float]) -> float:
    return sum(map(operator.mul, a, b)) / (math.hypot(*a) * math.hypot(*b) or 1)


class Embedder:
    """`embed(texts, timeout)` returns a vector for each text or raises NoModelAnswered."""

    def __init__(
        self, database: Database, embed: Callable[[Sequence[str], float], Awaitable[list[list[float]]]], model_id: str
    ) -> None:
        self._database, self._embed, self._model_id = database, embed, model_id
        self._woken = asyncio.Event()
        self._resting_until = 0.0
        self._unrelated: list[list[float]] = []

    def wake(self) -> None:
        """Tell `run` that something was indexed."""
        self._woken.set()

    async def run(self) -> None:
        """Keep every passage embedded, until cancelled."""
        pause = FIRST_PAUSE
        while True:
            self._woken.clear()
            try:
                await self.catch_up()
            except Exception as error:
                log.warning("embedding.failed", cause=type(error).__name__, retry_in=pause)
                await asyncio.sleep(pause)
                pause = min(pause * 2, LONGEST_PAUSE)
            else:
                pause = FIRST_PAUSE
                with suppress(TimeoutError):
                    async with asyncio.timeout(IDLE_CHECK):
                        await self._woken.wait()

    async def catch_up(self) -> None:
        """Embed all that has no vector from this model. Raises NoModelAnswered, keeping what is done."""
        while batch := await self._database.read(_next_batch, self._model_id):
            found = await self._embed([*batch.texts.values()], BATCH_TIMEOUT)
            packed = await asyncio.to_thread(list, map(vectors.pack, found))
            await self._database.write(_save, self._model_id, batch, packed)

    async def query(self, text: str) -> QueryVector | None:
        """The vector for `recall`. None for small talk, and for a minute after a slow or failed call."""
        if not words.keywords(words.lower(text[:QUERY_CHARS])) or monotonic() < self._resting_until:
            return None
        texts = [mask(text[: QUERY_CHARS * 10])[:QUERY_CHARS], *(() if self._unrelated else _UNRELATED)]
        try:
            async with asyncio.timeout(QUERY_TIMEOUT):
                values, *unrelated = await self._embed(texts, QUERY_TIMEOUT)
        except (NoModelAnswered, TimeoutError) as error:
            log.warning("embedding.resting", cause=type(error).__name__, seconds=QUERY_REST)
            self._resting_until = monotonic() + QUERY_REST
            return None
        self._unrelated = self._unrelated or unrelated
        return QueryVector(self._model_id, values, fmean(_cosine(values, other) for other in self._unrelated))
