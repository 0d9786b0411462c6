"""Model entries, their gateways, and the chain that walks them."""

from catalog.chain.policy import CHAT, CROWD, MEMORY, Policy
from catalog.chain.walker import Chain
from catalog.exchange import Answer, Attempt, Json, NoModelAnswered, Reply, Request, ToolCall, WrongAnswer
from catalog.models.entries import CatalogError, Entry, Gateway
from catalog.models.routes import Catalog
from catalog.text import PICTURE_TOKENS, estimate_tokens, storable, strip_reasoning

__all__ = [
    "CHAT",
    "CROWD",
    "MEMORY",
    "PICTURE_TOKENS",
    "Answer",
    "Attempt",
    "Catalog",
    "CatalogError",
    "Chain",
    "Entry",
    "Gateway",
    "Json",
    "NoModelAnswered",
    "Policy",
    "Reply",
    "Request",
    "ToolCall",
    "WrongAnswer",
    "estimate_tokens",
    "storable",
    "strip_reasoning",
]
