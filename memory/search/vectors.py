"""Storing embeddings compactly, and finding the passages nearest to one."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from memory.database import Db
from memory.search.store import IN_LIST, id_range

SIGN_BITS = 512
SHORTLIST = 200


@dataclass(frozen=True)
class QueryVector:
    model_id: str
    values: Sequence[float]
    unrelated: float = 0.0
    """Its cosine with text on other subjects, which is near 0 for some models and 0.7 for others."""


def pack(values: Sequence[float]) -> tuple[str, bytes]:
    """The signs and the bytes that are stored for a vector."""
    import numpy as np

    vector = np.array(values)
    scaled = np.rint(vector * 127 / (np.abs(vector).max() or 1))
    return np.packbits(vector[:SIGN_BITS] > 0).tobytes().hex(), scaled.astype(np.int8).tobytes()


def shortlist(db: Db, blocks: Collection[int], query: QueryVector, only: Collection[int] | None) -> list[int]:
    """The passages whose signs differ least from the query's, which reads an eighth of the data."""
    import numpy as np

    signs = pack(query.values)[0]
    listed, packed = [], []
    for block in sorted(blocks):
        row = db.execute(
            "SELECT group_concat(id), group_concat(signs, '') FROM search_vectors INDEXED BY "
            "search_vectors_signs WHERE id BETWEEN ? AND ? AND length(signs) = ?",
            (*id_range(block), len(signs)),
        ).fetchone()
        if row[0]:
            listed.append(row[0])
            packed.append(bytes.fromhex(row[1]))
    if not listed:
        return []
    ids = np.fromstring(",".join(listed), np.int64, sep=",")
    bits = np.frombuffer(b"".join(packed), np.uint8).reshape(len(ids), -1)
    distances = np.bitwise_count(bits ^ np.frombuffer(bytes.fromhex(signs), np.uint8)).sum(1, np.uint16)
    ids = ids[np.argsort(distances, kind="stable")]
    if only is not None:
        ids = ids[np.isin(ids, np.fromiter(only, np.int64))]
    return list(ids[:SHORTLIST].tolist())


def closeness(db: Db, ids: Collection[int], query: QueryVector) -> dict[int, float]:
    """For those passages that have a vector: 0 if unrelated to the query, up to 1 if the same."""
    import numpy as np

    rows = db.execute(
        f"SELECT id, vector FROM search_vectors WHERE id {IN_LIST} AND length(vector) = ?",
        (json.dumps([*ids]), len(query.values)),
    ).fetchall()
    stored = np.frombuffer(b"".join(row[1] for row in rows), np.int8).reshape(-1, len(query.values))
    matrix, vector = stored.astype(np.float32), np.array(query.values, np.float32)
    lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix)) * np.linalg.norm(vector)
    cosines = np.einsum("ij,j->i", matrix, vector) / np.maximum(lengths, 1e-9)
    scaled = (cosines - query.unrelated) / max(1 - query.unrelated, 0.01)
    return dict(zip((row[0] for row in rows), scaled.tolist(), strict=True))
