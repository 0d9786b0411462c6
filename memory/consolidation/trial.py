"""A trial consolidation: the real prompt and verifier on a made-up chat. Nothing is stored."""

import time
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


async def try_model(catalog: Catalog, entry: Entry) -> Trial:
    attempts: list[Attempt] = []

    async def note(attempt: Attempt) -> None:
        attempts.append(attempt)

    try:
        answer = await Chain(catalog, note).walk(
            [entry], replace(MEMORY, pauses=(1,)), compose=_piece().compose, accept=save_memory.verify
        )
    except NoModelAnswered:
        return Trial(attempts=attempts, details=None)
    kept = " ".join([answer.value.entry, *answer.value.facts]).lower()
    return Trial(attempts=attempts, details=sum(detail in kept for detail in DETAILS))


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
