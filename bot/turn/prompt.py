"""Building a turn's request, to the size that each model allows.

What seldom changes comes first, so that providers can cache it; the time and the recalled passages
come with the last message.
"""

import json
import time
from dataclasses import dataclass, field, replace
from importlib.resources import files
from itertools import dropwhile, groupby
from zoneinfo import ZoneInfo

from bot import tools
from bot.app import App
from catalog import Entry, Json, Request, estimate_tokens
from memory import Chat, Db, Fact, Message, Session, chats, facts, history, sessions
from memory.search import Kind
from memory.secrets import mask
from memory.text import fence, fitting, head, moment, shorten

INSTRUCTIONS = files(__package__).joinpath("prompts/system.md").read_text("utf-8").strip()
IN_GROUP = "This is a group chat. Each message starts with its speaker's name and id."
INCOGNITO = "Incognito mode is on: nothing from this conversation will be remembered."
ABOUT_PICTURES = "Only your words will be remembered, so say in a sentence what each picture shows."
CUT = "\n[The rest is too long to show. search_memory can find it.]"

EARLIER_TOKENS = 1000
HISTORY_TOKENS = 300
PICTURE_TOKENS = 1600
_MESSAGE_TOKENS = 8
_TOOL_TOKENS = estimate_tokens(json.dumps(tools.SCHEMAS))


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
    """As data: URLs."""
    steps: list[Json] = field(default_factory=list)
    """This turn's tool calls and their results."""

    def shown(self) -> set[tuple[Kind, int]]:
        """What the chat's own model is sure to see, and recall need not repeat."""
        situation, model = self.situation, self.situation.model
        room = min(model.request_limit or model.context, model.context) // 2
        latest = self._latest(min(room, self.context_tokens)) + self._earlier(min(room // 6, EARLIER_TOKENS))
        latest += situation.context[len(self.before) :]  # What /retry answers again, and the old reply.
        return {
            *((Kind.MESSAGE, message.id) for message in latest if not message.text.endswith((CUT, "…"))),
            *((Kind.FACT, fact.id) for fact in facts.within(situation.facts, room // 4)),
            *((Kind.ENTRY, entry.id) for entry in situation.history),
        }

    def compose(self, _entry: Entry, room: int) -> Request:
        system = self._system(room)
        steps = _within(self.steps, room // 4)
        pictures = self.pictures[-max(room // 2 // PICTURE_TOKENS, 1) :]
        room -= _TOOL_TOKENS + estimate_tokens(system + json.dumps(steps, ensure_ascii=False))
        room -= PICTURE_TOKENS * len(pictures) + 4 * _MESSAGE_TOKENS

        zone = self.situation.zone
        lead = [f"[Now: {moment(time.time(), zone)}, {zone.key}]"]
        if recalled := fitting(self.recalled.splitlines(), room // 3, str):
            lead.append(fence("recalled", "\n".join(recalled)))
        if any(message.pictures for message in self.said):
            lead.append(f"[{ABOUT_PICTURES}]")
        said = "\n".join(self._text(message) for message in self.said)
        last = "\n".join([*lead, _cut(said, room - estimate_tokens("\n".join(lead)))])

        earlier = self._latest(min(room - estimate_tokens(last), self.context_tokens))
        turns = [(message.role, self._text(message)) for message in earlier] + [("user", last)]
        # Some providers insist that the user speaks first and that the roles alternate.
        messages: list[Json] = [
            {"role": role, "content": "\n".join(text for _, text in run)}
            for role, run in groupby(dropwhile(lambda turn: turn[0] != "user", turns), lambda turn: turn[0])
        ]
        if pictures:
            parts = [{"type": "image_url", "image_url": {"url": url}} for url in pictures]
            messages[-1] = {
                "role": "user",
                "content": [*parts, {"type": "text", "text": messages[-1]["content"]}],
            }
        return Request(
            messages=[{"role": "system", "content": system}, *messages, *steps],
            tools=tools.SCHEMAS,
            stable_messages=len(messages),
        )

    def _system(self, room: int) -> str:
        situation, zone = self.situation, self.situation.zone
        known = [fact.line(zone) for fact in facts.within(situation.facts, room // 4)]
        entries = [shorten(entry.line(zone), 600) for entry in reversed(situation.history)]
        blocks = {
            "facts": known,
            "history": fitting(entries, min(room // 10, HISTORY_TOKENS), str)[::-1],
            "earlier": [
                mask(message.line(zone)) for message in self._earlier(min(room // 6, EARLIER_TOKENS))
            ],
        }
        parts = [
            INSTRUCTIONS,
            IN_GROUP * (situation.chat.id < 0),
            INCOGNITO * situation.session.incognito,
            situation.persona and f"Instructions for this chat:\n{head(situation.persona, room // 4)}",
            *(fence(tag, "\n".join(lines)) for tag, lines in blocks.items() if lines),
        ]
        return "\n\n".join(filter(None, parts))

    def _earlier(self, tokens: int) -> list[Message]:
        """The end of the sessions that are not saved yet. Long replies must not crowd out the user."""
        brief = [
            replace(message, text=_cut(message.text, tokens // (2 if message.role == "user" else 6), "…"))
            for message in reversed(self.situation.earlier)
        ]
        return fitting(brief, tokens, lambda message: message.line(self.situation.zone))[::-1]

    def _latest(self, tokens: int) -> list[Message]:
        """No one message takes more than half, so that a long one does not hide all before it."""
        brief = (replace(message, text=_cut(message.text, tokens // 2)) for message in reversed(self.before))
        return fitting(brief, tokens, lambda message: self._text(message) + " " * 3 * _MESSAGE_TOKENS)[::-1]

    def _text(self, message: Message) -> str:
        if message.role == "user" and self.situation.chat.id < 0:
            return f"{message.signature}: " + message.text.replace("\n", "\n  ")
        return message.text


def _cut(text: str, tokens: int, mark: str = CUT) -> str:
    return (
        text
        if estimate_tokens(text) <= tokens
        else head(text, max(tokens - estimate_tokens(mark), 50)) + mark
    )


def _within(steps: list[Json], tokens: int) -> list[Json]:
    """Tool results share `tokens`. None is dropped, since every call must have its result."""
    share = tokens // max(sum(step["role"] == "tool" for step in steps), 1)
    return [
        {**step, "content": _cut(step["content"], share, "…")} if step["role"] == "tool" else step
        for step in steps
    ]
