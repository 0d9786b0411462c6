"""The users' side of the fake Telegram: a chat to write in and to read."""

import itertools
import re
import time
from dataclasses import dataclass, field

from tests.fakes.telegram_rules import units

MARKED = re.compile(r"(?<![\w/@])(?:/[A-Za-z0-9_]{1,64}(?:@\w+)?(?![\w/])|@[A-Za-z0-9_]{4,32})")
ADMIN_RIGHTS = (
    *("can_be_edited", "can_manage_chat", "can_delete_messages", "can_manage_video_chats"),
    *("can_restrict_members", "can_promote_members", "can_change_info", "can_invite_users"),
    *("can_post_stories", "can_edit_stories", "can_delete_stories"),
)


def marked(text, key="text"):
    """A text or caption with the command and mention entities that Telegram adds."""
    entities = [
        {
            "type": "bot_command" if found[0][0] == "/" else "mention",
            "offset": units(text[: found.start()]),
            "length": units(found[0]),
        }
        for found in MARKED.finditer(text)
    ]
    return {key: text, "entities" if key == "text" else "caption_entities": entities}


def present(fields):
    """Telegram leaves out the fields that are unset or empty."""
    return {name: value for name, value in fields.items() if value not in (None, "", [])}


@dataclass(frozen=True)
class File:
    name: str
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class Draft:
    id: int
    text: str
    entities: list
    topic: int | None
    can_stop: bool
    at: float = field(default_factory=time.monotonic)


class Message:
    """A message as it looks now: edits change it in place. Times are `time.monotonic()`."""

    def __init__(self, raw, document=None):
        self.raw, self.document = raw, document
        self.id = raw["message_id"]
        self.topic = raw["message_thread_id"] if raw.get("is_topic_message") else None
        self.reply_to = raw.get("reply_to_message", {}).get("message_id")
        self.at = self.changed_at = time.monotonic()

    def __repr__(self):
        return f"Message({self.id}, {self.text!r})"

    @property
    def text(self):
        return self.raw.get("text") or self.raw.get("caption", "")

    @property
    def entities(self):
        return self.raw.get("entities") or self.raw.get("caption_entities", [])

    @property
    def keyboard(self):
        return self.raw.get("reply_markup", {}).get("inline_keyboard", [])

    @property
    def buttons(self):
        """Callback data by label."""
        return {button["text"]: button.get("callback_data") for row in self.keyboard for button in row}

    def change(self, **fields):
        self.raw = present({**self.raw, "edit_date": int(time.time()), **fields})
        self.changed_at = time.monotonic()


class Chat:
    """Made by `FakeTelegram.private` and `.group`. A `sender` is a user id."""

    def __init__(self, telegram, raw, sender, admins=()):
        self.telegram, self.raw, self.id = telegram, raw, raw["id"]
        self.sender, self.admins = sender, list(admins)
        self.visible = {}
        self.topics = {}
        self.drafts = []
        self.draft = None
        self.status = "member"
        self.migrated_to = None
        self._ids = itertools.count(1)
        self._read = 0

    @property
    def messages(self):
        """The bot's messages that are visible now; `visible` holds both sides, by id."""
        return [m for m in self.visible.values() if m.raw["from"]["id"] == self.telegram.me["id"]]

    @property
    def texts(self):
        return [message.text for message in self.messages]

    async def reply(self, timeout=10):
        """The bot's next message that this method has not yet returned."""

        def unread():
            return next((message for message in self.messages if message.id > self._read), None)

        message = await self.telegram.until(unread, timeout, f"a reply in chat {self.id}", chat=self.id)
        self._read = message.id
        return message

    async def ask(self, text, timeout=10, **options):
        """Sends `text` and gives the bot's first message after it."""
        self._read = self.send(text, **options).id
        return await self.reply(timeout)

    def send(self, text, **options):
        """Sends text, with the options of `post`."""
        return self.post(**{**marked(text), **options})

    def post(self, *, sender=None, topic=None, reply_to=None, forwarded_from=None, quote=None, date=None, **fields):
        """Sends a message made of any Bot API `fields`.

        `reply_to` is a message or its id, and `quote` a part of its text. `forwarded_from` is a user id,
        or the name of a user who hides their account. `date` is in Unix seconds.
        """
        user = self.telegram.user(sender or self.sender)
        if topic and topic not in self.topics:
            created = {"name": f"Topic {topic}", "icon_color": 0x6FB9F0}
            self.topics[topic] = self._raw(user, topic, message_id=topic, forum_topic_created=created)
        reply_to = self.visible[reply_to] if isinstance(reply_to, int) else reply_to
        fields["date"] = int(date or time.time())
        if quote:
            position = units(reply_to.text[: reply_to.text.index(quote)])
            fields["quote"] = {"text": quote, "position": position, "is_manual": True}
        if isinstance(forwarded_from, str):
            origin = {"type": "hidden_user", "sender_user_name": forwarded_from}
        else:
            origin = forwarded_from and {"type": "user", "sender_user": self.telegram.user(forwarded_from)}
        fields.setdefault("forward_origin", origin and {**origin, "date": fields["date"] - 60})
        message = self.add(user, topic, reply_to, **fields)
        self.telegram.push(message=message.raw)
        return message

    def add(self, user, topic=None, reply_to=None, file=None, **fields):
        """Shows a message in the chat without telling the bot."""
        if reply_to:
            fields["reply_to_message"] = {k: v for k, v in reply_to.raw.items() if k != "reply_to_message"}
            if self.raw["type"] == "supergroup" and not topic:
                fields["message_thread_id"] = reply_to.raw.get("message_thread_id", reply_to.id)
        elif topic:
            # Telegram presents a plain message in a topic as a reply to the topic's creation.
            fields["reply_to_message"] = self.topics[topic]
        message = Message(self._raw(user, topic, message_id=next(self._ids), **fields), file)
        self.visible[message.id] = message
        return message

    def _raw(self, user, topic, **fields):
        thread = {"message_thread_id": topic, "is_topic_message": True} if topic else {}
        return present({"from": user, "chat": self.raw, "date": int(time.time()), **thread, **fields})

    def edit(self, message, text):
        message.change(**marked(text, "text" if "text" in message.raw else "caption"))
        self.telegram.push(edited_message=message.raw)

    def press(self, label=None, *, data=None, message=None, sender=None):
        """Presses the newest button whose label is or contains `label`, or sends forged `data`.

        Returns the query's id, for `FakeTelegram.answer`.
        """
        candidates = [message] if message else self.messages[::-1]
        if data is None:
            found = [(m, name) for m in candidates for name in m.buttons if label in name]
            assert found, f"no button {label!r} among {[list(m.buttons) for m in candidates]}"
            message, name = next((pair for pair in found if pair == (found[0][0], label)), found[0])
            data = message.buttons[name]
        query_id = str(len(self.telegram.answers) + 1)
        self.telegram.answers[query_id] = None
        query = {"id": query_id, "chat_instance": str(self.id), "message": (message or candidates[0]).raw}
        user = self.telegram.user(sender or self.sender)
        self.telegram.push(callback_query={**query, "from": user, "data": data})
        return query_id

    def stop(self):
        """Presses the Stop button of the draft on show."""
        draft, self.draft = self.draft, None
        assert draft and draft.can_stop, "no draft with a Stop button is on show"
        stopped = {"chat": self.raw, "draft_id": draft.id, "message_thread_id": draft.topic}
        self.telegram.push(stopped_message_generation=present(stopped))

    def _media(self, kind, data, path, details, size=None, caption="", **options):
        media = {**self.telegram.store(File(path, data), size), **details}
        return self.post(**{kind: media}, **marked(caption, "caption"), **options)

    def voice(self, data, duration=3, **options):
        """Every kind of media takes a `caption`, a claimed `size` in bytes and the options of `post`."""
        details = {"duration": duration, "mime_type": "audio/ogg"}
        return self._media("voice", data, "voice.oga", details, **options)

    def audio(self, data, name="song.mp3", mime_type="audio/mpeg", duration=3, **options):
        details = {"duration": duration, "mime_type": mime_type, "file_name": name}
        return self._media("audio", data, name, details, **options)

    def video_note(self, data, duration=3, **options):
        return self._media("video_note", data, "note.mp4", {"duration": duration, "length": 240}, **options)

    def document(self, data, name="notes.txt", mime_type=None, **options):
        details = present({"file_name": name, "mime_type": mime_type})
        return self._media("document", data, name, details, **options)

    def sticker(self, data=b"RIFF", emoji="👍", **options):
        details = {"type": "regular", "width": 512, "height": 512, "is_animated": False, "is_video": False}
        return self._media("sticker", data, "sticker.webp", {**details, "emoji": emoji}, **options)

    def photo(self, data, size=None, caption="", **options):
        """Sends a photo in two sizes, of which only the larger holds `data`."""
        small = {**self.telegram.store(File("photo.jpg", b"thumbnail")), "width": 90, "height": 68}
        large = {**self.telegram.store(File("photo.jpg", data), size), "width": 1280, "height": 960}
        return self.post(photo=[small, large], **marked(caption, "caption"), **options)

    def album(self, photos, caption="", **options):
        group = f"{abs(self.id)}{next(self._ids)}"
        return [
            self.photo(data, caption="" if place else caption, media_group_id=group, **options)
            for place, data in enumerate(photos)
        ]

    def member(self, user_id):
        user = self.telegram.user(user_id)
        if user_id == self.telegram.me["id"] and self.status != "member":
            return {"status": self.status, "user": user} | ({"until_date": 0} if self.status == "kicked" else {})
        if user_id not in self.admins:
            return {"status": "member", "user": user}
        rights = dict.fromkeys(ADMIN_RIGHTS, True)
        return {"status": "administrator", "user": user, "is_anonymous": False, **rights}

    def set_status(self, status, sender=None):
        """Changes the bot's membership and tells it so."""
        old, self.status = self.member(self.telegram.me["id"]), status
        change = {"old_chat_member": old, "new_chat_member": self.member(self.telegram.me["id"])}
        self.telegram.push(my_chat_member=self._raw(self.telegram.user(sender or self.sender), None, **change))

    def add_bot(self, sender=None):
        self.status = "left"
        self.set_status("member", sender)
        self.post(sender=sender, new_chat_members=[self.telegram.me])

    def block(self, sender=None):
        """Blocks the bot, or removes it from a group."""
        self.set_status("kicked", sender)

    def unblock(self, sender=None):
        self.set_status("member", sender)

    def migrate(self, new_id, notices=True):
        """Upgrades this group and returns the supergroup. Without `notices`, only a refused send tells."""
        self.migrated_to = new_id
        new = self.telegram.group(new_id, self.raw["title"], self.admins, supergroup=True)
        new.sender = self.sender
        if notices:
            self.post(migrate_to_chat_id=new_id)
            new.post(migrate_from_chat_id=self.id)
        return new
