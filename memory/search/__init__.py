"""Finding what a chat said before. docs/recall.md explains the method."""

from memory.search.context import DEFAULT_BUDGET, recall, related_facts
from memory.search.embedder import Embedder
from memory.search.store import Item, Kind, drop_chat, index, index_many, move_chat, unindex
from memory.search.vectors import QueryVector
from memory.search.words import matcher

__all__ = [
    "DEFAULT_BUDGET",
    "Embedder",
    "Item",
    "Kind",
    "QueryVector",
    "drop_chat",
    "index",
    "index_many",
    "matcher",
    "move_chat",
    "recall",
    "related_facts",
    "unindex",
]
