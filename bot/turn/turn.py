"""The turn itself, from a batch of messages to the transaction that stores them with their reply."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

import structlog

from bot import spending, tools
from bot.app import App
from bot.mail import inbox, outbox
from bot.mail.channel import Channel, Preview, Refused
from bot.mail.inbox import Pending
from bot.mail.outbox import Outgoing
from bot.turn.prompt import Prompt, Situation
from bot.turn.reading import Reading, fetch_picture, unread
from catalog import Answer, Entry, NoModelAnswered, Policy, Reply
from memory import Chat, Db, Message, chats, messages, sessions

log = structlog.get_logger()

MAX_STEPS = 5
MAX_RETRIED = 10
"""Unanswered messages in a row that /retry takes for the question."""
MAX_PICTURES = 10
PICTURE_REPLIES = 4
"""A picture is shown to the model again until this many replies have followed it."""
PAGES_AT_ONCE = 20
ACTED = "acted/"
"""Starts the origin of a reply whose tools had an effect."""
LAST_STEP = "\n[Call no more tools. Answer now with what you have.]"
INCOGNITO_ERASED = "This conversation grew too long, so I have erased it. Incognito is still on."
NO_MODEL = "No model could answer just now. I have kept your message: send /retry in a moment."


class Turn:
    def __init__(self, app: App, channel: Channel, batch: list[Pending], policy: Policy) -> None:
        self._app = app
        self._channel = channel
        self._batch = batch
        self._policy = policy
        self._asker = batch[-1].incoming
        self._readings = [Reading(incoming=item.incoming) for item in batch if item.incoming.is_talk]
        self._stopped = asyncio.get_running_loop().create_future()
        self._chat: Chat | None = None
        self._replaced: Message | None = None
        self._written: list[str] = []
        self._partial = ""
        self._notes: list[str] = []
        self._effects: list[tools.Effect] = []

    def stop(self) -> None:
        """End the reply at once, keeping what has been read and written."""
        if not self._stopped.done():
            self._stopped.set_result(None)

    async def take(self) -> None:
        started = time.monotonic()
        async with self._channel.preview(self._batch[0]) as preview:
            answering = asyncio.create_task(self._answer(preview))
            try:
                await asyncio.wait([answering, self._stopped], return_when=asyncio.FIRST_COMPLETED)
            finally:
                answering.cancel()
                await asyncio.wait([answering])
        if answering.cancelled():
            await self._archive()  # A document is kept whole or not at all.
            self._written.append(self._partial)
            self._notes.append("Stopped.")
        elif isinstance(answering.exception(), Refused):
            self._notes.append(str(answering.exception()))
        else:
            answering.result()
        stored = await self._app.database.write(self._store, preview.message_id)
        ms = round(1000 * (time.monotonic() - started))
        log.info("turn.taken" if stored else "turn.dropped", chat_id=self._batch[0].scope.chat_id, ms=ms)

    async def _answer(self, preview: Preview) -> None:
        app = self._app
        situation, over_budget = await self._situation()
        self._chat = situation.chat
        retrying = self._asker.command == "retry"
        before, said = self._rewind(situation.context) if retrying else await self._read(situation)
        if not said:
            return
        if over_budget:
            self._notes += [over_budget, "I have kept your message: send /retry after that."]
            return
        prompt = Prompt(situation=situation, before=before, said=said, context_tokens=3 * app.settings.session_tokens)
        prompt.pictures = await self._pictures(before, said)
        query = said[-1].text if retrying else "\n".join(reading.words for reading in self._readings)
        prompt.recalled = await app.memory.recall(situation.chat.id, query, situation.zone, skip=prompt.shown())
        try:
            await self._ask(prompt, preview)
        except NoModelAnswered as failure:
            log.warning("turn.unanswered", chat_id=situation.chat.id, outcomes=failure.outcomes)
            self._notes.append("No model could finish the reply." if self._effects else NO_MODEL)

    async def _situation(self) -> tuple[Situation, str | None]:
        """With the refusal, if the asker's budget is spent."""
        app = self._app

        def load(db: Db) -> tuple[Situation, bool, str | None]:
            situation = Situation.load(db, app, self._batch[0].session_id)
            refusal = spending.refusal(db, app.settings, self._asker.user_id, situation.zone)
            return situation, app.memory.files.edited(situation.chat), refusal

        situation, edited, refusal = await app.database.read(load)
        if edited:
            await app.memory.files.sync(situation.chat.id)
            situation, _, _ = await app.database.read(load)
        return situation, refusal

    def _rewind(self, context: list[Message]) -> tuple[list[Message], list[Message]]:
        """For /retry: the conversation before the last question, and that question."""
        before, said = list(context), list[Message]()
        if before and before[-1].role == "assistant":
            if (before[-1].origin or "").startswith(ACTED):
                raise Refused("I will not retry that: it could set a reminder twice. See /reminders.")
            self._replaced = before.pop()
        while before and before[-1].role != "assistant" and len(said) < MAX_RETRIED:
            said.insert(0, before.pop())
        if not said:
            raise Refused("There is nothing to retry: this session has no message of yours yet.")
        return before, said

    async def _read(self, situation: Situation) -> tuple[list[Message], list[Message]]:
        """The conversation so far, and what is to be answered."""
        for reading in self._readings:
            if reading.name == "photo" and sum(len(r.pictures) for r in self._readings) == MAX_PICTURES:
                reading.note = f"I can look at {MAX_PICTURES} pictures at a time. Send the rest again."
            else:
                await reading.read(self._app, self._channel, situation)
        await self._archive()
        return situation.context, self._said()

    async def _archive(self) -> None:
        """In short transactions, so that a long document does not hold up other chats."""
        scope = self._batch[0].scope
        for reading in self._readings:
            while some := reading.pages[:PAGES_AT_ONCE]:
                await self._app.database.write(
                    messages.store, scope.chat_id, some, session_id=None, thread=scope.topic_id
                )
                del reading.pages[:PAGES_AT_ONCE]

    async def _pictures(self, before: list[Message], said: list[Message]) -> list[str]:
        """Those in view. One from an earlier turn is fetched again, and left out if that fails."""
        replies = [place for place, message in enumerate(before) if message.role == "assistant"]
        recent = before[replies[-PICTURE_REPLIES] :] if len(replies) >= PICTURE_REPLIES else before
        wanted = [picture for message in recent + said for picture in message.pictures][-MAX_PICTURES:]
        urls = {picture: url for reading in self._readings for picture, url in reading.pictures.items()}

        async def fetch(picture: str) -> None:
            with suppress(Refused):
                urls[picture] = await fetch_picture(self._channel, picture)

        await asyncio.gather(*map(fetch, set(wanted) - set(urls)))
        return [urls[picture] for picture in wanted if picture in urls]

    async def _ask(self, prompt: Prompt, preview: Preview) -> None:
        situation = prompt.situation
        context = tools.Context(
            memory=self._app.memory,
            scope=situation.session.scope,
            user_id=self._asker.user_id,
            zone=situation.zone,
            effects=self._effects,
        )

        def show(text: str) -> None:
            self._partial = text
            if preview.show:
                preview.show("\n\n".join([*self._written, text]))

        answered: list[Entry] = []
        for step in range(1, MAX_STEPS + 1):
            answer = await self._walk(prompt, answered, show if preview.show else None)
            reply, answered, self._partial = answer.value, [answer.entry], ""
            self._written += [reply.text] if reply.text else []
            if not reply.tool_calls or step == MAX_STEPS:
                break
            *results, last = [await tools.run(context, call) for call in reply.tool_calls]
            urging = LAST_STEP * (step == MAX_STEPS - 1)
            prompt.steps += [reply.message, *results, {**last, "content": last["content"] + urging}]
        self._notes += _remarks(prompt, answer)

    async def _walk(self, prompt: Prompt, first: list[Entry], on_text: Callable[[str], None] | None) -> Answer[Reply]:
        """With pictures in view, asks the models that can see. Raises NoModelAnswered."""
        app, situation = self._app, prompt.situation
        route = app.catalog.chat_route(situation.model, situation.default_model, vision=bool(prompt.pictures))
        try:
            return await app.chain.walk(
                first + route,
                self._policy,
                compose=prompt.compose,
                accept=tools.check,
                payer=self._asker.user_id,
                on_text=on_text,
            )
        except NoModelAnswered as failure:
            # Neither an old picture nor one that every model refuses may block the chat.
            is_new = any(message.pictures for message in prompt.said)
            if not prompt.pictures or (is_new and not failure.answered_wrongly):
                raise
        prompt.pictures = []
        return await self._walk(prompt, first, on_text)

    def _said(self) -> list[Message]:
        return [message for reading in self._readings for message in reading.messages]

    def _store(self, db: Db, preview_id: int | None) -> bool:
        """Tools take effect here, with all the rest, so a turn that is replayed repeats nothing.

        False if nothing was stored. Messages that are still in the inbox then get a new turn.
        """
        if self._chat and chats.get(db, self._chat.id).erasures > self._chat.erasures:
            return False  # The reply may repeat what another topic has just erased.
        session = sessions.get(db, self._batch[0].session_id)
        if session is None or not inbox.close(db, self._batch):
            return False
        now = time.time()
        text = "\n\n".join(filter(None, self._written))
        confirmations = list(dict.fromkeys(effect(db, session.scope) for effect in self._effects))
        said = self._said()
        if answer := "\n".join(filter(None, [text, *(f"[{line}]" for line in confirmations)])):
            if self._replaced:
                sessions.withdraw(db, session, self._replaced)
            origin = f"{ACTED}{now}" if confirmations else None
            said.append(Message(role="assistant", speaker="Assistant", text=answer, at=now, origin=origin))
        sessions.append(db, session, said, now)
        overlong = sessions.relieve_if_overlong(db, session, self._app.settings.session_tokens)

        notes = [*confirmations, *(r.note for r in self._readings), *self._notes, unread(self._readings)]
        notes += [INCOGNITO_ERASED] * (overlong and session.incognito)
        note = "\n".join(dict.fromkeys(line for note in notes for line in note.splitlines()))
        reply_to = self._asker.message_id if self._asker.in_group else None
        if text or note:
            reply = Outgoing(text=text, markdown=True, note=note, reply_to=reply_to, replaces=preview_id)
            outbox.add_to(db, session, reply)
        return True


def _remarks(prompt: Prompt, answer: Answer[Reply]) -> list[str]:
    """What the user should know about how the reply came about."""
    chosen, new_pictures = prompt.situation.model, sum(len(message.pictures) for message in prompt.said)
    remarks = []
    if answer.value.tool_calls:
        remarks.append(f"I stopped after {MAX_STEPS} steps without finishing. Try asking more narrowly.")
    if answer.value.cut_off:
        remarks.append("The reply reached the model's length limit. Say “continue” for more.")
    if new_pictures and not prompt.pictures_sent:
        remarks.append("The model could not see what you sent. Describe it in words, or try another /model.")
    elif new_pictures > prompt.pictures_sent:
        remarks.append(f"The model saw only the last {prompt.pictures_sent} of those pictures.")
    if answer.entry.id != chosen.id:
        why = "cannot see pictures" if prompt.pictures and not chosen.vision else "was unavailable"
        remarks.append(f"Answered by {answer.entry.label}: {chosen.label} {why}.")
    return remarks
