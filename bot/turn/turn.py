"""The turn itself, from a batch of messages to the transaction that stores them with their reply."""

import asyncio
import time
from contextlib import suppress

import structlog

from bot import spending, tools
from bot.app import App
from bot.mail import inbox, outbox
from bot.mail.channel import Channel, Preview, Refused
from bot.mail.inbox import Pending
from bot.mail.outbox import Outgoing
from bot.turn.prompt import Prompt, Situation
from bot.turn.reading import Reading, fetch_pictures
from catalog import CHAT, Entry, NoModelAnswered
from memory import Db, Message, messages, sessions

log = structlog.get_logger()

MAX_STEPS = 5
MAX_PICTURES = 10
PICTURE_MESSAGES = 8
"""A picture is shown to the model again while it is among this many latest messages."""
PAGES_AT_ONCE = 20
NO_MODEL = "No model could answer just now. I have kept your message: send /retry in a moment."


class Turn:
    def __init__(self, app: App, channel: Channel, batch: list[Pending]) -> None:
        self._app = app
        self._channel = channel
        self._batch = batch
        self._asker = batch[-1].incoming
        self._readings = [Reading(incoming=item.incoming) for item in batch if item.incoming.is_talk]
        self._stopped = asyncio.get_running_loop().create_future()
        self._replaced: Message | None = None
        self._written: list[str] = []
        self._partial = ""
        self._notes: list[str] = []
        self._effects: list[tools.Effect] = []

    def stop(self) -> None:
        """End the reply at once, keeping what has been written."""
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
            self._written.append(self._partial)
            self._notes.append("Stopped.")
        elif isinstance(answering.exception(), Refused):
            self._notes.append(str(answering.exception()))
        else:
            answering.result()
        await self._app.database.write(self._store, preview.message_id)
        log.info(
            "turn.taken", chat_id=self._batch[0].scope.chat_id, ms=round(1000 * (time.monotonic() - started))
        )

    async def _answer(self, preview: Preview) -> None:
        app, situation = self._app, await self._situation()
        before, said = await self._read(situation)
        if not said:
            return
        prompt = Prompt(
            situation=situation, before=before, said=said, context_tokens=3 * app.settings.session_tokens
        )
        route = await self._route(prompt)
        query = (
            "\n".join(reading.incoming.text or reading.content for reading in self._readings) or said[-1].text
        )
        prompt.recalled = await app.memory.recall(
            situation.chat.id, query, situation.zone, skip=prompt.shown()
        )
        await self._ask(prompt, route, preview)

    async def _situation(self) -> Situation:
        app = self._app

        def load(db: Db) -> tuple[Situation, bool, str | None]:
            situation = Situation.load(db, app, self._batch[0].session_id)
            refusal = spending.refusal(db, app.settings, self._asker.user_id, situation.zone)
            return situation, app.memory.files.edited(situation.chat), refusal

        situation, edited, refusal = await app.database.read(load)
        if refusal:
            raise Refused(f"{refusal} Commands still work until then.")
        if edited:
            await app.memory.files.sync(situation.chat.id)
            situation, _, _ = await app.database.read(load)
        return situation

    async def _read(self, situation: Situation) -> tuple[list[Message], list[Message]]:
        """The conversation so far, and what is to be answered."""
        before = list(situation.context)
        if self._asker.command == "retry":
            if before and before[-1].role == "assistant":
                self._replaced = before.pop()
            if not before or before[-1].role != "user":
                raise Refused("There is nothing to retry: this session has no message of yours yet.")
            return before[:-1], before[-1:]
        for reading in self._readings:
            try:
                await reading.read(self._app, self._channel)
            except Refused as refusal:
                self._notes.append(str(refusal))
            await self._archive(reading.pages, situation)
        return before, self._said()

    async def _archive(self, pages: list[Message], situation: Situation) -> None:
        """In short transactions, so that a long document does not hold up other chats."""
        scope = situation.session.scope
        if pages and situation.session.incognito:
            self._notes.append(
                "In incognito mode I keep nothing, so I have read only the start of that document."
            )
            return
        for start in range(0, len(pages), PAGES_AT_ONCE):
            some = pages[start : start + PAGES_AT_ONCE]
            await self._app.database.write(
                messages.store, scope.chat_id, some, session_id=None, thread=scope.topic_id
            )

    async def _route(self, prompt: Prompt) -> list[Entry]:
        """The models to try. With a picture in view they are those that can see, and it is fetched."""
        catalog, situation = self._app.catalog, prompt.situation
        new = [picture for message in prompt.said for picture in message.pictures]
        old = [picture for message in prompt.before[-PICTURE_MESSAGES:] for picture in message.pictures]
        if (new or old) and (
            seeing := catalog.chat_route(situation.model, situation.default_model, vision=True)
        ):
            with suppress(*(() if new else (Refused,))):  # A follow-up can do without its picture.
                prompt.pictures = await fetch_pictures(self._channel, (old + new)[-MAX_PICTURES:])
                return seeing
        elif new:
            raise Refused(
                "This chat's model cannot see pictures. Choose one that can with /model, then /retry."
            )
        return catalog.chat_route(situation.model, situation.default_model)

    async def _ask(self, prompt: Prompt, route: list[Entry], preview: Preview) -> None:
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

        for _ in range(MAX_STEPS):
            try:
                answer = await self._app.chain.walk(
                    route,
                    CHAT,
                    compose=prompt.compose,
                    accept=tools.check,
                    payer=self._asker.user_id,
                    on_text=show if preview.show else None,
                )
            except NoModelAnswered as failure:
                log.warning("turn.unanswered", chat_id=situation.chat.id, outcomes=failure.outcomes)
                if not self._effects:
                    self._notes.append(NO_MODEL)
                return
            reply, self._partial = answer.value, ""
            self._written += [reply.text] if reply.text else []
            if not reply.tool_calls:
                break
            prompt.steps += [reply.message, *[await tools.run(context, call) for call in reply.tool_calls]]
            route = [answer.entry, *route]
        else:
            self._notes.append(
                f"I stopped after {MAX_STEPS} steps without finishing. Try asking more narrowly."
            )
        if reply.cut_off:
            self._notes.append("The reply reached the model's length limit. Say “continue” for more.")
        if answer.entry.id != situation.model.id:
            why = (
                "cannot see pictures" if prompt.pictures and not situation.model.vision else "was unavailable"
            )
            self._notes.append(f"Answered by {answer.entry.label}: {situation.model.label} {why}.")

    def _said(self) -> list[Message]:
        return [message for reading in self._readings if (message := reading.message)]

    def _store(self, db: Db, preview_id: int | None) -> None:
        """Tools take effect here, with all the rest, so a turn that is replayed repeats nothing."""
        session = sessions.get(db, self._batch[0].session_id)
        if session is None or not inbox.close(db, self._batch):
            return
        now = time.time()
        text = "\n\n".join(filter(None, self._written))
        confirmations = list(dict.fromkeys(effect(db, session.scope) for effect in self._effects))
        said = self._said()
        if answer := "\n".join(filter(None, [text, *confirmations])):
            if self._replaced:
                sessions.withdraw(db, session, self._replaced)
            said.append(Message(role="assistant", speaker="Assistant", text=answer, at=now))
        sessions.append(db, session, said, now)
        sessions.relieve_if_overlong(db, session, self._app.settings.session_tokens)

        note = "\n".join([*confirmations, *dict.fromkeys(self._notes)])
        reply_to = self._asker.message_id if self._asker.in_group else None
        if text or note:
            reply = Outgoing(text=text, markdown=True, note=note, reply_to=reply_to, replaces=preview_id)
            outbox.add(db, session.scope, reply)
