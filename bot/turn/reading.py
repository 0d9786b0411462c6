"""Turning what arrived into words: other people's text is marked, voice transcribed, documents read."""

import asyncio
import base64
from dataclasses import dataclass, field

from bot import documents
from bot.app import App
from bot.mail.channel import Channel, Refused
from bot.mail.inbox import Attachment, Incoming
from catalog import NoModelAnswered
from memory import Message
from memory.text import fence, one_line, shorten

QUOTE_LENGTH = 2000
DOCUMENT_LENGTH = 12_000
"""Characters of a document that go into the conversation. A longer one is found through recall."""
OPENING_LENGTH = 3000
MAX_SECONDS = 3600


@dataclass(kw_only=True)
class Reading:
    incoming: Incoming
    content: str = ""
    """What the attachment says."""
    pages: list[Message] = field(default_factory=list)

    @property
    def message(self) -> Message | None:
        """None if there is nothing in it to answer or remember."""
        incoming, attachment = self.incoming, self.incoming.attachment
        picture = attachment if attachment and attachment.kind == "photo" and self.content else None
        text = "\n".join(filter(None, [self.content, incoming.text]))
        if not text:
            return None
        if attachment and not self.content:
            text = f"[{attachment.kind} that could not be read]\n{text}"
        if incoming.unsupported:
            text = f"[sent with media that you cannot see: {incoming.unsupported}]\n{text}"
        if incoming.forwarded_from is not None:
            text = fence("forwarded", text, author=incoming.forwarded_from)
        if incoming.quoted:
            quoted = fence("quoted", shorten(incoming.quoted, QUOTE_LENGTH), author=incoming.quoted_from)
            text = f"{quoted}\n{text}"
        return Message(
            role="user",
            speaker=one_line(incoming.name),
            speaker_id=incoming.user_id,
            text=text,
            at=incoming.at,
            origin=incoming.origin,
            pictures=(f"{picture.mime_type} {picture.file_id}",) if picture else (),
        )

    async def read(self, app: App, channel: Channel) -> None:
        """Raises Refused, saying why, if the attachment cannot be read."""
        if what := self.incoming.unsupported:
            raise Refused(f"I cannot read {what}. Send me text, voice, photos or documents.")
        if (attachment := self.incoming.attachment) is None:
            return
        if attachment.size > documents.MAX_BYTES:
            raise Refused("Telegram lets bots download files of up to 20 MB. Send a smaller one, or a part.")
        if attachment.kind == "photo":
            self._look(app)
        elif attachment.kind == "voice":
            await self._listen(app, channel, attachment)
        else:
            await self._open(channel, attachment)

    def _look(self, app: App) -> None:
        if not any(entry.vision for entry in app.catalog.choices()):
            raise Refused(
                "None of my models can see pictures. Describe it in words, or ask the admin to add "
                "an OpenAI, Anthropic or Gemini key."
            )
        self.content = "[photo]"

    async def _listen(self, app: App, channel: Channel, voice: Attachment) -> None:
        if not app.catalog.speech_route():
            raise Refused(
                "I cannot listen yet: the admin has to set GROQ_API_KEY or OPENAI_API_KEY. Please type it."
            )
        if voice.seconds > MAX_SECONDS:
            raise Refused(f"I can listen to {MAX_SECONDS // 60} minutes at most. Send it in shorter parts.")
        audio = await channel.download(voice.file_id)
        try:
            heard = await app.chain.transcribe(
                audio, voice.name, seconds=voice.seconds, payer=self.incoming.user_id
            )
        except NoModelAnswered:
            raise Refused(
                "I could not transcribe that just now. Send it again in a while, or type it."
            ) from None
        if not heard.strip():
            raise Refused("I heard no words in that recording.")
        self.content = f"[voice] {heard.strip()}"

    async def _open(self, channel: Channel, file: Attachment) -> None:
        name = shorten(one_line(file.name), 100)
        try:
            parts = (await documents.read(await channel.download(file.file_id), file.name)).parts
        except documents.Unreadable as error:
            raise Refused(str(error)) from None
        text = "\n".join(part.text for part in parts)
        if len(text) <= DOCUMENT_LENGTH:
            self.content = fence("document", text, name=name)
            return
        extent = f"only its start; search_memory finds the rest, up to {parts[-1].label}"
        self.content = fence("document", text[:OPENING_LENGTH], name=name, shown=extent)
        self.pages = [
            Message(
                role="document",
                speaker=f"{name}, {part.label}",
                text=part.text,
                at=self.incoming.at,
                origin=f"{self.incoming.origin}/{number}",
            )
            for number, part in enumerate(parts)
        ]


async def fetch_pictures(channel: Channel, references: list[str]) -> list[str]:
    """As data: URLs. Models get the bytes, since Telegram's own URL for a file holds the bot's token."""

    async def fetch(reference: str) -> str:
        mime_type, file_id = reference.split()
        return f"data:{mime_type};base64,{base64.b64encode(await channel.download(file_id)).decode()}"

    return await asyncio.gather(*map(fetch, references))
