"""A trial consolidation: the real prompt and verifier on a made-up chat. Nothing is stored."""

import asyncio
import time
from contextlib import aclosing
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

from catalog import MEMORY, Attempt, Catalog, Chain, Entry, NoModelAnswered
from memory.chats import Chat
from memory.consolidation import save_memory
from memory.consolidation.piece import Piece
from memory.facts import Fact
from memory.jobs import Job
from memory.messages import Message

KNOWN = ("Linh lives in Porto.", "Linh is allergic to sesame.", "Linh's son is called Bảo.")
TRANSCRIPT = (
    "Big news: we left Porto last week and live in Graz now. Still unpacking!",
    "Congratulations on the move! How is everyone settling in?",
    "Bé Bảo thích trường mới lắm. Nhà mình vừa nhận nuôi một con mèo tên là Mochi.",
    "Tuyệt quá! Mochi đã quen nhà mới chưa?",
    "Ja, sie schläft nur. Übrigens fange ich nächsten Montag als Ingenieurin bei Andritz an.",
    "Viel Erfolg! Brauchst du noch etwas für den ersten Tag?",
    "不用了，谢谢。Just remember that my bike locker is number 318. What is 15% of 80?",
    "Noted: locker 318. And 15% of 80 is 12.",
)
DETAILS = ("graz", "mochi", "andritz", "318")
"""What a good summary keeps, spelt the same in any language."""


@dataclass(frozen=True, kw_only=True)
class Trial:
    attempts: list[Attempt]
    details: int | None
    """How many of `DETAILS` the model kept; None if it made no valid call."""


async def try_models(catalog: Catalog, entries: list[Entry]) -> dict[Entry, Trial]:
    """Asks each by itself, and all at the same time."""
    attempts: dict[Entry, list[Attempt]] = {entry: [] for entry in entries}

    async def note(attempt: Attempt) -> None:
        attempts[attempt.entry].append(attempt)

    async def try_one(entry: Entry) -> Trial:
        try:
            answer = await chain.walk(
                [entry], replace(MEMORY, pauses=(1,)), compose=_piece().compose, accept=save_memory.verify
            )
        except NoModelAnswered:
            return Trial(attempts=attempts[entry], details=None)
        kept = " ".join([answer.value.entry, *answer.value.facts]).lower()
        return Trial(attempts=attempts[entry], details=sum(detail in kept for detail in DETAILS))

    async with aclosing(Chain(catalog, note)) as chain:
        return dict(zip(entries, await asyncio.gather(*map(try_one, entries)), strict=True))


def _piece() -> Piece:
    now = time.time()
    voices = (
        Message(role="user", speaker="Linh", speaker_id=1, text="", at=now),
        Message(role="assistant", speaker="Assistant", text="", at=now),
    )
    unqueued = dict.fromkeys(Job.__dataclass_fields__, 0)
    return Piece(
        job=Job(**unqueued),
        chat=Chat(id=0),
        zone=ZoneInfo("UTC"),
        waiting=[replace(voices[turn % 2], text=text) for turn, text in enumerate(TRANSCRIPT)],
        known=[Fact(id=id_, text=text, at=now - 90 * 86400, source="chat") for id_, text in enumerate(KNOWN)],
        related=[],
    )
