"""One piece of a job: what the model is shown, and the transaction that stores its verified answer."""

from dataclasses import dataclass, field, replace
from zoneinfo import ZoneInfo

from catalog import Entry, Request, estimate_tokens
from memory import chats, facts, history, jobs, messages, search, sessions
from memory.chats import Chat
from memory.consolidation import save_memory, tidy
from memory.consolidation.save_memory import Proposal
from memory.database import Db
from memory.facts import Fact
from memory.jobs import Job
from memory.messages import Message
from memory.secrets import mask
from memory.text import cuts, fence, fitting, head

MAX_TOKENS = 12_000
"""More than this, and a one-paragraph entry and a 30 s limit no longer do the transcript justice."""
MIN_TOKENS = 300
RELATED_FACTS = 20
_LINE_TOKENS = 40


@dataclass(kw_only=True)
class Piece:
    """The start of what a job has left. `compose` settles how much of it one model is shown."""

    job: Job
    chat: Chat
    zone: ZoneInfo
    waiting: list[Message]
    """Masked, and without what earlier pieces saved of the first."""
    known: list[Fact]
    related: list[Fact]
    shown: list[Fact] = field(default_factory=list)
    whole: list[Message] = field(default_factory=list)
    part: Message | None = None
    """The start of a message that is too long for one piece."""

    def compose(self, _entry: Entry, room: int) -> Request:
        room -= save_memory.TASK.tokens
        related = facts.within(self.related, room // 8)
        self.shown = sorted({*facts.within(self.known, room // 4), *related}, key=lambda f: (f.at, f.id))
        listed = facts.numbered(self.shown, self.zone)
        room = min(max(room - estimate_tokens(listed), MIN_TOKENS), MAX_TOKENS)
        if self.job.strikes > 1:
            size = sum(estimate_tokens(message.line(self.zone)) for message in self.waiting)
            room = min(room, max(min(room, size) >> (self.job.strikes - 1), MIN_TOKENS))

        self.whole = fitting(self.waiting, room, lambda message: message.line(self.zone))
        self.part = None if self.whole else _start_of(self.waiting[0], room)
        transcript = "\n".join(message.line(self.zone) for message in self.taken)
        return save_memory.TASK.request(f"{listed}\n{fence('transcript', transcript)}")

    @property
    def taken(self) -> list[Message]:
        return [self.part] if self.part else self.whole

    @property
    def said_at(self) -> float:
        return max(message.at for message in self.taken)


def _start_of(message: Message, room: int) -> Message:
    # Each line break becomes three characters in a transcript.
    limit = len(head(message.text.replace("\n", "\n  "), room - _LINE_TOKENS).replace("\n  ", "\n"))
    _, stop = next(cuts(message.text, max(limit, 1)))
    return replace(message, text=message.text[:stop])


def load(db: Db, job: Job, default_zone: ZoneInfo) -> Piece | None:
    """None when the job has nothing left."""
    waiting, size = [], 0
    for message in sessions.unsaved(db, job):
        waiting.append(replace(message, text=mask(message.text)[message.saved_chars :]))
        if (size := size + estimate_tokens(waiting[-1].text) + 10) > MAX_TOKENS:
            break
    if not waiting:
        return None
    chat = chats.get(db, job.chat_id)
    everything = facts.current(db, chat.id)
    said = "\n".join(message.text for message in waiting if message.role == "user")
    related = set(search.related_facts(db, chat.id, said, RELATED_FACTS)) if everything else set()
    return Piece(
        job=job,
        chat=chat,
        zone=chat.zone(default_zone),
        waiting=waiting,
        known=facts.for_prompt(db, chat.id),
        related=[fact for fact in everything if fact.id in related],
    )


def commit(db: Db, piece: Piece, proposal: Proposal) -> bool:
    """Change the facts, add the entry and truncate. False, writing nothing, if memory changed meanwhile."""
    chat_id = piece.chat.id
    chat, job = chats.get(db, chat_id), jobs.get(db, piece.job.id)
    if job is None or job.chat_id != chat_id or chat.revision != piece.chat.revision:
        return False
    facts.change(db, chat_id, "chat", add=_new(db, piece, proposal), retire=_obsolete(db, piece, proposal))
    history.append(db, chat_id, proposal.entry, piece.said_at)

    if piece.part and len(piece.part.text) < len(piece.waiting[0].text):
        messages.note_saved_part(db, piece.part)
    else:
        messages.set_state(db, [message.id for message in piece.taken], "kept")
    jobs.reschedule(db, piece.job, due_at=0, failures=0, strikes=0)
    advance(db, piece.job)
    tidy.queue_if_outgrown(db, chat, piece.job.payer)
    return True


def _new(db: Db, piece: Piece, proposal: Proposal) -> list[Fact]:
    """The proposed facts, less those that a person has removed since the conversation began."""
    removed = {facts.key(fact.text) for fact in facts.by_people(db, piece.chat.id, "retired", piece.taken[0].at)}
    kept = [text for text in proposal.facts if facts.key(text) not in removed]
    return [Fact(text=text, at=piece.said_at, source="chat") for text in kept]


def _obsolete(db: Db, piece: Piece, proposal: Proposal) -> set[int]:
    """The ids of the facts that the model named and may retire."""
    named = [fact for number, fact in enumerate(piece.shown, 1) if number in proposal.obsolete]
    # A weak model just counts "1, 2, 3, …", through all the facts or on past their end.
    too_many = len(named) > len(piece.shown) / 2 if len(piece.shown) >= 6 else len(named) == len(piece.shown) > 2
    if too_many or len(proposal.obsolete) - len(named) > 2:
        return set()
    if any(fact.source in facts.BY_PEOPLE for fact in named):  # Those go only if their subject came up.
        subject = "\n".join([*proposal.facts, *(message.text for message in piece.taken if message.role == "user")])
        touched = search.related_facts(db, piece.chat.id, subject, limit=None)
        named = [fact for fact in named if fact.source not in facts.BY_PEOPLE or fact.id in touched]
    # An old conversation cannot overrule a newer fact, nor one that a person has brought back since.
    older = [fact for fact in named if fact.at <= piece.said_at]
    brought_back = {fact.id for fact in facts.by_people(db, piece.chat.id, "added", piece.said_at)}
    restated = {facts.key(text) for text in proposal.facts}
    return {fact.id for fact in older if facts.key(fact.text) not in restated} - brought_back


def park(db: Db, piece: Piece, *, everything: bool) -> int:
    """Set messages aside, whole and searchable, so that later jobs go on. Returns how many."""
    ids = [message.id for message in (sessions.unsaved(db, piece.job) if everything else piece.taken)]
    messages.set_state(db, ids, "parked")
    advance(db, piece.job)
    return len(ids)


def advance(db: Db, started: Job) -> None:
    """Truncate the session, and end the job if nothing is left. /new may have extended it meanwhile."""
    job = jobs.get(db, started.id)
    if job is None or job.session_id is None or (session := sessions.get(db, job.session_id)) is None:
        return
    sessions.truncate(db, session)
    if next(sessions.unsaved(db, job), None) or (session.sealed and sessions.has_unfinished_turn(db, session)):
        return
    jobs.remove(db, job)
    if session.sealed:
        sessions.remove(db, session)
