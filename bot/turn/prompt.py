"""Building a turn's request, to the size that each model allows.

What seldom changes comes first, so that providers can cache it; the time and the recalled passages
come with the last message.
"""

import json
import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from importlib.resources import files
from itertools import dropwhile, groupby, takewhile
from typing import Any
from zoneinfo import ZoneInfo

from bot import tools
from bot.app import App
from catalog import PICTURE_TOKENS, Entry, Json, Request, estimate_tokens
from memory import Chat, Db, Fact, Message, Session, chats, facts, history, sessions
from memory.search import Kind
from memory.secrets import mask
from memory.text import day, fence, fitting, head, moment, shorten, zone_name

INSTRUCTIONS = files(__package__).joinpath("prompts/system.md").read_text("utf-8").strip()
IN_GROUP = "This is a group chat. Each message starts with its speaker's name and id."
INCOGNITO = "Incognito mode is on: nothing from this conversation will be remembered."
ABOUT_PICTURES = "[Only words are remembered, so say in a sentence what each new picture shows.]"
CUT = " [… too long to show, part left out …] "

EARLIER_TOKENS = 1000
HISTORY_TOKENS = 300
_MESSAGE_TOKENS = 8
_FIXED_TOKENS = 120 + estimate_tokens(json.dumps(tools.SCHEMAS) + INSTRUCTIONS + IN_GROUP + INCOGNITO)
"""What no request can do without. The 120 are for the time, the notes on pictures and the framing."""


@dataclass(frozen=True, kw_only=True)
class Situation:
    """What is stored about a chat when its turn begins."""

    session: Session
    chat: Chat
    zone: ZoneInfo
    persona: str
    model: Entry
    default_model: Entry
    facts: list[Fact]
    history: list[history.Entry]
    earlier: list[Message]
    context: list[Message]

    @classmethod
    def load(cls, db: Db, app: App, session_id: int) -> "Situation":
        if (session := sessions.get(db, session_id)) is None:
            raise LookupError("a session outlives its unanswered messages")
        chat = chats.get(db, session.scope.chat_id)
        return cls(
            session=session,
            chat=chat,
            zone=chat.zone(app.settings.timezone),
            persona=chat.persona or app.settings.persona,
            model=app.model_of(db, chat),
            default_model=app.default_model(db),
            facts=facts.for_prompt(db, chat.id),
            history=history.latest(db, chat.id, 2),
            earlier=sessions.unsaved_before(db, session),
            context=sessions.context(db, session_id),
        )


@dataclass(kw_only=True)
class Prompt:
    situation: Situation
    before: list[Message]
    said: list[Message]
    context_tokens: int
    """The most that earlier messages may take, however large the model: jobs may be failing."""
    recalled: str = ""
    pictures: list[str] = field(default_factory=list)
    """As data: URLs, oldest first."""
    steps: list[Json] = field(default_factory=list)
    """This turn's tool calls and their results."""
    pictures_sent: int = 0
    """How many fitted in the latest request."""

    def shown(self) -> set[tuple[Kind, int]]:
        """What the chat's own model will see even in a crowded request, so recall need not repeat it."""
        situation, room = self.situation, self.situation.model.window // 2
        latest = self._latest(min(room // 3, self.context_tokens)) + self._earlier(room)
        latest += situation.context[len(self.before) :]  # What /retry answers again, and the old reply.
        return {
            *((Kind.MESSAGE, message.id) for message in latest if CUT not in message.text),
            *((Kind.FACT, fact.id) for fact in facts.within(situation.facts, room // 4)),
            *((Kind.ENTRY, entry.id) for entry in situation.history),
        }

    def compose(self, entry: Entry, room: int) -> Request:
        """Within `room` tokens, if that is 1,000 or more. Each part takes a share of what is left."""
        room = max(room - _FIXED_TOKENS, 200)
        self.pictures_sent = min(len(self.pictures), room * 3 // 4 // PICTURE_TOKENS) if entry.vision else 0
        room -= PICTURE_TOKENS * self.pictures_sent
        known = self._known(room)
        room -= estimate_tokens(known)
        steps = _within(self.steps, room // 2)
        room -= _size(steps)
        recalled = self.recalled and _cut(fence("recalled", self.recalled), room // 3)
        room -= estimate_tokens(recalled)
        said = "\n".join(_shared([self._text(message) for message in self.said], room))
        room -= estimate_tokens(said)

        zone = self.situation.zone
        last = [f"[Now: {moment(time.time(), zone)}, {zone_name(zone)}]", recalled, self._about_pictures(), said]
        earlier = self._latest(min(room, self.context_tokens))
        messages = _alternating(
            [(message.role, self._text(message)) for message in earlier] + [("user", "\n".join(filter(None, last)))]
        )
        if self.pictures_sent:
            urls = self.pictures[-self.pictures_sent :]
            parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
            messages[-1]["content"] = [*parts, {"type": "text", "text": messages[-1]["content"]}]
        modes = [IN_GROUP * (self.situation.chat.id < 0), INCOGNITO * self.situation.session.incognito]
        system = {"role": "system", "content": "\n\n".join(filter(None, [INSTRUCTIONS, *modes, known]))}
        return Request(messages=[system, *messages, *steps], tools=tools.SCHEMAS, stable_messages=len(messages))

    def _known(self, room: int) -> str:
        """The persona and the memory, in about two thirds of `room` at most."""
        situation, zone = self.situation, self.situation.zone
        entries = [shorten(entry.line(zone), 600) for entry in reversed(situation.history)]
        blocks = {
            "facts": [fact.line(zone) for fact in facts.within(situation.facts, room // 4)],
            "history": fitting(entries, min(room // 15, HISTORY_TOKENS), str)[::-1],
            "earlier": [mask(message.line(zone)) for message in self._earlier(room)],
        }
        persona = situation.persona and f"Instructions for this chat:\n{_cut(situation.persona, room // 6)}"
        fenced = [fence(tag, "\n".join(lines)) for tag, lines in blocks.items() if lines]
        return "\n\n".join(filter(None, [persona, *fenced]))

    def _about_pictures(self) -> str:
        if not self.pictures_sent:
            return "[You cannot see the photos.]" * any(message.pictures for message in self.said)
        unanswered = takewhile(lambda message: message.role != "assistant", (self.before + self.said)[::-1])
        attached = f"[Attached: the latest {self.pictures_sent} of the pictures marked [photo].]"
        return f"{attached}\n{ABOUT_PICTURES}" if any(m.pictures for m in unanswered) else attached

    def _earlier(self, room: int) -> list[Message]:
        """The end of the sessions that are not saved yet. Long replies must not crowd out the user."""
        tokens = min(room // 6, EARLIER_TOKENS)
        brief = (
            replace(message, text=_cut(message.text, tokens // (2 if message.role == "user" else 6)))
            for message in reversed(self.situation.earlier)
        )
        return fitting(brief, tokens, lambda message: message.line(self.situation.zone))[::-1]

    def _latest(self, tokens: int) -> list[Message]:
        """No one message takes more than half, so that a long one does not hide all before it."""
        brief = (replace(message, text=_cut(message.text, tokens // 2)) for message in reversed(self.before))
        return fitting(brief, tokens, lambda message: self._text(message) + " " * 3 * _MESSAGE_TOKENS)[::-1]

    def _text(self, message: Message) -> str:
        """What was said on another day is dated, or its "tomorrow" would count from today."""
        text, zone = message.text, self.situation.zone
        if message.role == "assistant":
            return text
        if self.situation.chat.id < 0:
            text = message.signed
        is_today = day(message.at, zone) == day(time.time(), zone)
        return text if is_today else f"[{moment(message.at, zone)}] {text}"


def _alternating(said: Iterable[tuple[str, str]]) -> list[dict[str, Any]]:
    """Some providers insist that the user speaks first and that the roles alternate."""
    sides = groupby(
        dropwhile(lambda pair: pair[0] == "assistant", said),
        lambda pair: "assistant" if pair[0] == "assistant" else "user",
    )
    return [{"role": role, "content": "\n".join(text for _, text in run)} for role, run in sides]


def _cut(text: str, tokens: int) -> str:
    """The middle goes: the ends hold a quotation's tags, and the question that follows a long paste."""
    if estimate_tokens(text) <= tokens:
        return text
    half = (tokens - estimate_tokens(CUT)) // 2
    return head(text, half) + CUT + head(text[::-1], half)[::-1] if half > 0 else head("…", tokens)


def _shared(texts: list[str], tokens: int) -> list[str]:
    """Within `tokens` together, a line each. Short ones stay whole, and long ones share the rest."""
    cut: dict[int, str] = {}
    for index in sorted(range(len(texts)), key=lambda index: estimate_tokens(texts[index])):
        cut[index] = _cut(texts[index], tokens // (len(texts) - len(cut)) - 1)
        tokens -= estimate_tokens(cut[index]) + 1
    return [cut[index] for index in range(len(texts)) if cut[index]]


def _within(steps: list[Json], tokens: int) -> list[Json]:
    """Results are shortened. Calls cannot be, so when they alone are too long the steps are told as text."""
    results = [step["content"] for step in steps if step["role"] == "tool"]
    spare = tokens - _size([{**step, "content": ""} if step["role"] == "tool" else step for step in steps])
    if spare >= _MESSAGE_TOKENS * len(results):
        cut = iter(_shared(results, spare))
        return [{**step, "content": next(cut)} if step["role"] == "tool" else step for step in steps]
    told = "\n".join(["[The results of your tool calls so far:]", *results])
    return [{"role": "user", "content": _cut(told, tokens - 2 * _MESSAGE_TOKENS)}]


def _size(steps: list[Json]) -> int:
    texts = [step["content"] if "tool_calls" not in step else json.dumps(step, ensure_ascii=False) for step in steps]
    return sum(estimate_tokens(text) + _MESSAGE_TOKENS for text in texts)
