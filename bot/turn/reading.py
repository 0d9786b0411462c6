"""Turning what arrived into words: other people's text is marked, voice transcribed, documents read."""

import base64
from collections import Counter
from dataclasses import dataclass, field, replace

from bot import documents, spending
from bot.app import App
from bot.mail.channel import Channel, Refused
from bot.mail.inbox import Attachment, Incoming
from bot.turn.prompt import Situation
from catalog import NoModelAnswered
from memory import Message
from memory.text import fence, head, one_line, shorten

QUOTE_LENGTH = 2000
DOCUMENT_TOKENS = 3000
"""How much of a document goes into the conversation. The rest of a longer one is found through recall."""
MAX_SECONDS = 3600


@dataclass(kw_only=True)
class Reading:
    incoming: Incoming
    mark: str = ""
    """What stands for the attachment in the user's message. Empty until it has been read."""
    heard: str = ""
    pictures: dict[str, str] = field(default_factory=dict)
    """A data: URL by its reference. Only the reference is stored."""
    document: Message | None = None
    pages: list[Message] = field(default_factory=list)
    """All of a long document, for the archive."""
    note: str = ""
    """For the user, if the attachment was not read whole."""

    @property
    def words(self) -> str:
        return "\n".join(filter(None, [self.heard, self.incoming.text]))

    @property
    def name(self) -> str:
        """What the user would call the attachment."""
        if (attachment := self.incoming.attachment) is None:
            return ""
        names = {"photo": "photo", "voice": "recording"}
        return names.get(attachment.kind) or shorten(one_line(attachment.name), 100)

    @property
    def messages(self) -> list[Message]:
        """What is to be answered and remembered. A document is a message apart, being nobody's own words."""
        incoming = self.incoming
        own, theirs = [self.mark, self.heard, incoming.text], [shorten(incoming.quoted, QUOTE_LENGTH)]
        if incoming.attachment and incoming.attachment.quoted:
            own, theirs = own[2:], own[:2] + theirs
        text, quoted = (" ".join(filter(None, parts)) for parts in (own, theirs))
        if not text:
            return []
        if incoming.unsupported or (incoming.attachment and not self.mark):
            text = f"[sent with something that you cannot read: {incoming.unsupported or self.name}]\n{text}"
        if incoming.forwarded_from is not None:
            text = fence("forwarded", text, author=incoming.forwarded_from)
        if quoted:
            text = f"{fence('quoted', quoted, author=incoming.quoted_from)}\n{text}"
        message = Message(
            role="user",
            speaker=one_line(incoming.name),
            speaker_id=incoming.user_id,
            text=text,
            at=incoming.at,
            origin=incoming.origin,
            pictures=tuple(self.pictures),
        )
        return [self.document, message] if self.document else [message]

    async def read(self, app: App, channel: Channel, situation: Situation) -> None:
        attachment = self.incoming.attachment
        try:
            if what := self.incoming.unsupported:
                raise Refused(f"I cannot read {what}. Send me text, voice, photos or documents.")
            if attachment and attachment.size > documents.MAX_BYTES:
                raise Refused("Telegram lets bots download 20 MB at most. Send a smaller file, or a part.")
            if attachment:
                way = {"photo": self._look, "voice": self._listen, "document": self._open}[attachment.kind]
                await way(app, channel, situation, attachment)
        except (Refused, documents.Unreadable) as refusal:
            self.note = str(refusal)

    async def _look(self, app: App, channel: Channel, situation: Situation, photo: Attachment) -> None:
        if not app.catalog.chat_route(situation.model, situation.default_model, vision=True):
            raise Refused(
                "I have no model here that can see pictures. Describe it in words, or ask this bot's admin "
                "to add an OpenAI, Anthropic or Gemini key."
            )
        reference = f"{photo.mime_type} {photo.file_id}"
        self.pictures = {reference: await fetch_picture(channel, reference)}
        self.mark = "[photo]"

    async def _listen(self, app: App, channel: Channel, situation: Situation, voice: Attachment) -> None:
        user_id = self.incoming.user_id
        if not app.catalog.speech_route():
            raise Refused("I cannot listen until this bot's admin sets GROQ_API_KEY or OPENAI_API_KEY. Please type it.")
        if voice.seconds > MAX_SECONDS:
            raise Refused(f"I can listen to {MAX_SECONDS // 60} minutes at most. Send it in shorter parts.")
        if refusal := await app.database.read(spending.refusal, app.settings, user_id, situation.zone):
            raise Refused(refusal)
        audio = await channel.download(voice.file_id)
        try:
            self.heard = await app.chain.transcribe(audio, voice.name, seconds=voice.seconds, payer=user_id)
        except NoModelAnswered as failure:
            if failure.answered_wrongly:
                raise Refused("I cannot play that file. Send it as a voice note, MP3, M4A or WAV.") from None
            raise Refused("I could not transcribe that just now. Send it again later, or type it.") from None
        if not self.heard:
            raise Refused("I heard no words in that recording.")
        self.mark = "[voice]"

    async def _open(self, _app: App, channel: Channel, situation: Situation, file: Attachment) -> None:
        parts = (await documents.read(await channel.download(file.file_id), file.name)).parts
        name, origin = self.name, self.incoming.origin
        text = "\n".join(part.text for part in parts)
        start = head(text, DOCUMENT_TOKENS)
        document = Message(role="document", speaker=name, text="", at=self.incoming.at, origin=f"{origin}/0")
        if start == text:
            shown = "all of it"
        elif situation.session.incognito:
            shown = "only its start"
            self.note = f"{name} is long, and in incognito mode I read only its start."
        else:
            shown = f"only its start; search_memory finds the rest, up to {parts[-1].label}"
            self.note = f"{name} is long. I have read its start, and will look up the rest as you ask."
            self.pages = [
                replace(document, speaker=f"{name}, {part.label}", text=part.text, origin=f"{origin}/{place}")
                for place, part in enumerate(parts, 1)
            ]
        self.document = replace(document, text=fence("document", start, name=name, shown=shown))
        self.mark = f"[sent the document {name}]"


def unread(readings: list[Reading]) -> str:
    """A line for the user on the attachments of which nothing is kept, whatever the cause."""
    names = Counter(reading.name for reading in readings if reading.name and not reading.mark)
    listed = ", ".join(name if count == 1 else f"{name} (×{count})" for name, count in names.items())
    return listed and f"Not read or kept: {listed}."


async def fetch_picture(channel: Channel, reference: str) -> str:
    """As a data: URL, since Telegram's own URL for a file holds the bot's token. Raises Refused."""
    mime_type, file_id = reference.split()
    return f"data:{mime_type};base64,{base64.b64encode(await channel.download(file_id)).decode()}"
