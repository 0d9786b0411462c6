"""Reading an update: whether it is meant for the bot, and what it says in the bot's own terms."""

import re
import time
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

import telegram
from telegram import Chat, Message, MessageEntity, Update, User

from bot.commands import COMMANDS
from bot.mail.inbox import Attachment, Incoming, parse_command
from catalog import storable
from memory import Scope

STOP_UPDATE = "stopped_message_generation"
WANTED = ("message", "edited_message", "callback_query", STOP_UPDATE)

LONG_PART = 2000
PASTE_SECONDS = 2.0
BATCH_SECONDS = 1.0
PICTURE_SIDE = 1600
PICTURE_BYTES = 3_500_000
"""Providers take 5 MB, after base64."""
_PICTURE_TYPES = ("image/jpeg", "image/png", "image/webp")
_UNSUPPORTED = {
    "animation": "animations",
    "video": "videos",
    "sticker": "stickers",
    "location": "locations",
    "contact": "contacts",
    "poll": "polls",
    "dice": "dice",
    "story": "stories",
    "game": "games",
    "checklist": "checklists",
    "paid_media": "paid media",
}


@dataclass(frozen=True)
class Migration:
    old_id: int
    new_id: int


class Reader:
    def __init__(self, me: User) -> None:
        self._me = me
        self._handle = f"@{me.username}".lower()
        self._open: dict[tuple[Scope, int], tuple[str | None, float]] = {}
        """In groups, who is in mid-paste or mid-album: only the first part mentions the bot."""

    def read(self, update: Update) -> Incoming | Migration | None:
        incoming = None
        if message := update.message or update.edited_message:
            if message.migrate_to_chat_id:
                return Migration(message.chat_id, message.migrate_to_chat_id)
            if message.migrate_from_chat_id:
                return Migration(message.migrate_from_chat_id, message.chat_id)
            incoming = self._message(message, edited=update.message is None)
        elif (query := update.callback_query) and query.message and query.data:
            command, _, text = query.data.partition(" ")
            incoming = replace(
                _from(query.message.chat, query.from_user, _topic(query.message)),
                command=command,
                text=storable(text),
                pressed=True,
                message_id=query.message.message_id,
            )
        elif stop := update.api_kwargs.get(STOP_UPDATE):
            chat = Chat.de_json(stop["chat"])
            asker = _from(chat, chat, stop.get("message_thread_id") or 0)
            incoming = replace(asker, command="stop", text=str(stop["draft_id"]), pressed=True)
        if incoming is None:
            return None
        # Update ids start again after a quiet week, or with another bot, so the id alone is no proof of a repeat.
        shown = update.effective_message
        key = f"{update.update_id}/{incoming.scope.chat_id}/{incoming.message_id}/{shown and shown.date.timestamp()}"
        return replace(incoming, key=key)

    def _message(self, message: Message, *, edited: bool) -> Incoming | None:
        sender = message.sender_chat or message.from_user
        if sender is None or (isinstance(sender, User) and sender.is_bot) or message.is_automatic_forward:
            return None
        text = storable(message.text or message.caption or "")
        incoming = replace(
            _from(message.chat, sender, _topic(message)),
            at=(message.edit_date if edited and message.edit_date else message.date).timestamp(),
            message_id=message.message_id,
            origin=f"{message.chat_id}/{self._me.id}/{message.message_id}/{message.date.timestamp():.0f}",
            manages=sender.id == message.chat_id,  # An anonymous administrator speaks as the group.
        )
        # Not the my_chat_member update, which may also mean only that the group is being upgraded.
        if self._me in message.new_chat_members or message.group_chat_created:
            return replace(incoming, command="start", message_id=None)
        if (command := parse_command(text)) and not message.forward_origin:
            name, target, rest = command
            ours = f"@{target}".lower() == self._handle if target else name in COMMANDS or not incoming.in_group
            return replace(incoming, command=name, text=rest) if ours and not edited else None

        replied = message.reply_to_message
        if replied and replied.forum_topic_created:  # Every message in a topic replies to its creation.
            replied = None
        if incoming.in_group and not self._is_addressed(message, replied, incoming):
            return None
        unsupported = next((what for name, what in _UNSUPPORTED.items() if getattr(message, name, None)), None)
        if "rich_message" in message.api_kwargs and not text:
            unsupported = "rich messages"
        attachment = None if unsupported else _attachment(message)
        if not (text.strip() or attachment or unsupported):
            return None
        if replied and not attachment and replied.from_user != self._me and incoming.in_group:
            theirs = _attachment(replied)  # "@bot what does this say?"
            attachment = theirs and replace(theirs, quoted=True)
        return replace(
            incoming,
            text=text + _hidden_links(message),
            edited=edited,
            attachment=attachment,
            unsupported=unsupported,
            forwarded_from=_author(message.forward_origin) if message.forward_origin else None,
            quoted=storable(_quoted(message, replied) or ""),
            quoted_from=self._quoted_from(replied),
            gather_until=0 if edited else self._gather_until(message, text, incoming),
        )

    def _is_addressed(self, message: Message, replied: Message | None, incoming: Incoming) -> bool:
        album, until = self._open.get((incoming.scope, incoming.user_id), (None, 0))
        if time.time() < until and message.media_group_id == album:
            return True
        marked = message.parse_entities() | message.parse_caption_entities()
        return bool(replied and replied.from_user == self._me) or any(
            entity.user == self._me or (entity.type == MessageEntity.MENTION and text.lower() == self._handle)
            for entity, text in marked.items()
        )

    def _gather_until(self, message: Message, text: str, incoming: Incoming) -> float:
        now, key = time.time(), (incoming.scope, incoming.user_id)
        self._open = {other: value for other, value in self._open.items() if value[1] > now and other != key}
        if not (message.media_group_id or len(text) >= LONG_PART):
            return now + BATCH_SECONDS if message.forward_origin else 0
        until = now + (BATCH_SECONDS if message.media_group_id else PASTE_SECONDS)
        if incoming.in_group:
            self._open[key] = (message.media_group_id, until)
        return until

    def _quoted_from(self, replied: Message | None) -> str:
        if replied and replied.forward_origin:
            return _author(replied.forward_origin)
        sender = replied and (replied.sender_chat or replied.from_user)
        return "Assistant" if sender == self._me else _name(sender) if sender else "someone else"


def _from(chat: Chat, sender: User | Chat, topic_id: int = 0) -> Incoming:
    scope = Scope(chat_id=chat.id, topic_id=topic_id)
    return Incoming(scope=scope, user_id=sender.id, name=_name(sender), title=_name(chat), at=time.time())


def _name(who: User | Chat) -> str:
    return storable((who.full_name if isinstance(who, User) else who.effective_name) or "someone")


def _topic(message: telegram.MaybeInaccessibleMessage) -> int:
    """A thread id also marks ordinary replies, and the General topic has none."""
    return (message.message_thread_id or 0) if isinstance(message, Message) and message.is_topic_message else 0


def _author(origin: telegram.MessageOrigin) -> str:
    if isinstance(origin, telegram.MessageOriginHiddenUser):
        return storable(origin.sender_user_name)
    senders = (getattr(origin, name, None) for name in ("sender_user", "sender_chat", "chat"))
    return next((_name(sender) for sender in senders if sender), "someone")


def _quoted(message: Message, replied: Message | None) -> str | None:
    if message.quote:
        return message.quote.text
    return (replied.text or replied.caption) if replied else None


def _hidden_links(message: Message) -> str:
    """The addresses behind linked words, which the text alone would lose."""
    urls = [entity.url for entity in (*message.entities, *message.caption_entities) if entity.url]
    return f"\n[links: {storable(' '.join(dict.fromkeys(urls)))}]" if urls else ""


def _attachment(message: Message) -> Attachment | None:
    if message.photo:
        photo = [message.photo[0], *(p for p in message.photo if max(p.width, p.height) <= PICTURE_SIDE)][-1]
        return Attachment(kind="photo", file_id=photo.file_id, name="photo", mime_type="image/jpeg")
    if sound := message.voice or message.audio or message.video_note:
        # Transcribers go by the extension.
        suffix = PurePosixPath(getattr(sound, "file_name", None) or "").suffix.lower()
        usual = ".ogg" if message.voice else ".mp3" if message.audio else ".mp4"
        duration = sound.duration
        return Attachment(
            kind="voice",
            file_id=sound.file_id,
            name="audio" + (suffix if re.fullmatch(r"\.[a-z0-9]{2,4}", suffix) else usual),
            size=sound.file_size or 0,
            seconds=duration if isinstance(duration, int) else duration.total_seconds(),
        )
    if document := message.document:
        size, mime_type = document.file_size or 0, document.mime_type or ""
        return Attachment(
            kind="photo" if mime_type in _PICTURE_TYPES and size <= PICTURE_BYTES else "document",
            file_id=document.file_id,
            name=storable(document.file_name or "document"),
            mime_type=mime_type,
            size=size,
        )
    return None
