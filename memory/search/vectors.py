"""Storing embeddings compactly, and finding the passages nearest to one."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from memory.database import Db
from memory.search.store import IN_LIST

SIGN_BITS = 512
SHORTLIST = 400
SAMPLE = 100


@dataclass(frozen=True)
class QueryVector:
    model_id: str
    values: Sequence[float]
    unrelated: float = 0.0
    """Its cosine with text on other subjects, which is near 0 for some models and 0.7 for others."""


def pack(values: Sequence[float]) -> tuple[bytes, bytes]:
    """The signs and the bytes that are stored for a vector."""
    import numpy as np

    vector = np.array(values)
    scaled = np.rint(vector * 127 / (np.abs(vector).max() or 1))
    return np.packbits(vector[:SIGN_BITS] > 0).tobytes(), scaled.astype(np.int8).tobytes()


def _signs(db: Db, blocks: Collection[int], size: int) -> tuple[Any, Any]:
    """Arrays of the blocks' passage ids and of their signs, `size` bytes each."""
    import numpy as np

    stored = db.execute(f"SELECT ids, signs FROM search_signs WHERE block {IN_LIST}", (json.dumps([*blocks]),))
    rows = [(ids, signs) for ids, signs in stored if len(signs) == size * (ids.count(",") + 1)]
    ids = np.fromstring(",".join(row[0] for row in rows), np.int64, sep=",")
    return ids, np.frombuffer(b"".join(row[1] for row in rows), np.uint8).reshape(-1, size)


def _unit_vectors(db: Db, ids: Collection[int], width: int) -> tuple[list[int], Any]:
    import numpy as np

    select = f"SELECT id, vector FROM search_vectors WHERE id {IN_LIST} AND length(vector) = ?"
    rows = db.execute(select, (json.dumps([*ids]), width)).fetchall()
    matrix = np.frombuffer(b"".join(row[1] for row in rows), np.int8).reshape(-1, width).astype(np.float32)
    return [row[0] for row in rows], matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1)


def nearest(
    db: Db, blocks: Collection[int], query: QueryVector, also: Collection[int], wanted: Callable[[int], bool]
) -> tuple[dict[int, float], float]:
    """Scores for the passages that stand out as near the query, and how close the nearest is.

    Closeness runs from 0 for unrelated text to 1. Signs pick a shortlist, to which `also` is added.
    """
    import numpy as np

    vector = np.array(query.values, np.float32)
    vector /= np.linalg.norm(vector) or 1
    ids, signs = _signs(db, blocks, len(pack(query.values)[0]))
    aim = vector
    if len(ids) >= SAMPLE:
        # What all of a chat's passages share, such as its names and tone, tells none of them apart.
        usual = _unit_vectors(db, ids[:: len(ids) // SAMPLE].tolist(), len(vector))[1].sum(0)
        aim = vector - usual * (usual @ vector) / (usual @ usual or 1)
    distances = np.bitwise_count(signs ^ np.packbits(aim[:SIGN_BITS] > 0)).sum(1, np.uint16)
    shortlist = islice(filter(wanted, map(int, ids[np.argsort(distances, kind="stable")])), SHORTLIST)
    found, matrix = _unit_vectors(db, {*shortlist, *also}, len(vector))
    if not found:
        return {}, 0
    # A matrix product would wake BLAS's threads, which costs more than it saves at this size.
    scores, cosines = np.einsum("ij,kj->ki", matrix, np.array([aim, vector]))
    scores -= np.median(scores) if len(ids) >= SAMPLE else query.unrelated
    closeness = (float(cosines.max()) - query.unrelated) / max(1 - query.unrelated, 0.01)
    return {i: score for i, score in zip(found, scores.tolist(), strict=True) if score > 0}, closeness
