"""The tidy-up of facts that have outgrown their budget. Code checks each merge and each retirement."""

import re
import time
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

import regex

from catalog import Entry, Json, Reply, Request, WrongAnswer
from memory import chats, facts, jobs
from memory.chats import Chat
from memory.consolidation.arguments import Task, numbers
from memory.database import Db
from memory.facts import Fact
from memory.jobs import Job
from memory.text import day

_NUMBERS: Json = {"type": "array", "items": {"type": "integer"}}
_MERGE: Json = {
    "type": "object",
    "properties": {"text": {"type": "string"}, "replaces": _NUMBERS},
    "required": ["text", "replaces"],
}
TASK = Task(
    "tidy.md",
    "tidy_memory",
    {"merges": {"type": "array", "items": _MERGE}, "passed": _NUMBERS},
    required=["merges", "passed"],
)
MAX_TOKENS = 3000
GROWTH_TOKENS = 400
"""How much the facts must grow before another tidy-up is worth a call."""
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=SA}]"
_WORD = regex.compile(rf"(?V1)\d+|{_UNSPACED}|[\w--\d--{_UNSPACED}]+")


@dataclass(frozen=True, kw_only=True)
class Tidied:
    add: list[Fact]
    retire: set[int]


@dataclass(kw_only=True)
class TidyUp:
    job: Job
    chat: Chat
    zone: ZoneInfo
    candidates: list[Fact]
    shown: list[Fact] = field(default_factory=list)

    def compose(self, _entry: Entry, room: int) -> Request:
        self.shown = facts.within(self.candidates, min((room - TASK.tokens) * 3 // 4, MAX_TOKENS))
        return TASK.request(f"Today is {day(time.time(), self.zone)}.\n{facts.numbered(self.shown, self.zone)}")

    def verify(self, reply: Reply) -> Tidied:
        """Keep the proposals that lose nothing, and ignore the rest."""
        by_number = dict(enumerate(self.shown, 1))
        add, retire = [], set[int]()
        for call in TASK.calls(reply):
            merges = call.get("merges") or []
            if not isinstance(merges, list) or not all(isinstance(merge, dict) for merge in merges):
                raise WrongAnswer("merges is not a list of objects")
            for merge in merges:
                text = str(merge.get("text"))
                words = _words(text)
                named = [by_number[n] for n in numbers(merge.get("replaces")) & by_number.keys()]
                covered = [fact for fact in named if fact.id not in retire and _words(fact.text) <= words]
                sources = " ".join(fact.text for fact in covered)
                fits = len(text) <= min(len(sources), facts.MAX_LENGTH)
                if len(covered) > 1 and fits and _only_joins(words - _words(sources)):
                    add.append(Fact(text=text, at=max(fact.at for fact in covered), source="tidy"))
                    retire.update(fact.id for fact in covered)
            passed = [by_number[n] for n in numbers(call.get("passed")) & by_number.keys()]
            retire.update(fact.id for fact in passed if self._has_passed(fact))
        return Tidied(add=add, retire=retire)

    def _has_passed(self, fact: Fact) -> bool:
        """Its dates are over, and lay ahead when it was said: a birth never passes, even if told that day."""
        dates = re.findall(r"\d{4}-\d\d-\d\d", fact.text)
        said, today = day(fact.at, self.zone), day(time.time(), self.zone)
        return bool(dates) and all(said < date < today for date in dates)


def _words(text: str) -> set[str]:
    """Single characters, in scripts without spaces. Code cannot tell a detail from a filler, so all count."""
    return set(_WORD.findall(facts.key(text)))


def _only_joins(new_words: set[str]) -> bool:
    """A merge needs a word or two such as "and". More, or a number, would be an invention."""
    return len(new_words) <= 2 and not any(word.isdigit() for word in new_words)


def queue_if_outgrown(db: Db, chat: Chat, payer: int | None) -> None:
    if facts.size(db, chat.id) > max(facts.PROMPT_TOKENS, chat.tidy_size + GROWTH_TOKENS):
        jobs.queue_tidy_up(db, chat.id, payer)


def load(db: Db, job: Job, default_zone: ZoneInfo) -> TidyUp:
    """What people wrote themselves is not the model's to tidy."""
    chat = chats.get(db, job.chat_id)
    candidates = [fact for fact in facts.current(db, chat.id) if fact.source not in facts.BY_PEOPLE]
    return TidyUp(job=job, chat=chat, zone=chat.zone(default_zone), candidates=candidates)


def commit(db: Db, tidy_up: TidyUp, tidied: Tidied | None) -> None:
    """End the job. If memory changed meanwhile nothing is applied, and the next save queues another."""
    chat = chats.find(db, tidy_up.chat.id)
    if chat and chat.revision == tidy_up.chat.revision:
        if tidied:
            facts.change(db, chat.id, "tidy", add=tidied.add, retire=tidied.retire)
        chats.set_option(db, chat.id, "tidy_size", facts.size(db, chat.id))
    jobs.remove(db, tidy_up.job)
