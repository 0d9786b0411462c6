"""The Bot API methods of the fake Telegram, apart from those that deliver updates.

A method's parameters are the fields that it reads; those without a default are required.
"""

import re
from pathlib import PurePosixPath

from tests.fakes.telegram_chat import Draft, File, present
from tests.fakes.telegram_rules import Refusal, bad, formatted, keyboard

MAX_DOWNLOAD = 20 * 2**20
MAX_UPLOAD = 50 * 2**20
ACTIONS = {
    *("typing", "upload_photo", "record_video", "upload_video", "record_voice", "upload_voice"),
    *("upload_document", "choose_sticker", "find_location", "record_video_note", "upload_video_note"),
}
NOT_MODIFIED = (
    "message is not modified: specified new message content and reply markup "
    "are exactly the same as a current content and reply markup of the message"
)


class Methods:
    def __init__(self, telegram):
        self._telegram = telegram

    def _chat(self, chat_id, topic=None):
        chat = self._telegram.chats.get(chat_id)
        if chat is None and chat_id in self._telegram.users:
            raise Refusal(403, "Forbidden: bot can't initiate conversation with a user")
        if chat is None:
            raise bad("chat not found")
        if chat.migrated_to:
            raise bad("group chat was upgraded to a supergroup chat", migrate_to_chat_id=chat.migrated_to)
        if chat.status != "member":
            how = "was kicked from" if chat.status == "kicked" else "is not a member of"
            reason = "was blocked by the user" if chat_id > 0 else f"{how} the {chat.raw['type']} chat"
            raise Refusal(403, f"Forbidden: bot {reason}")
        if topic and topic not in chat.topics:
            raise bad("message thread not found")
        return chat

    def _send(self, chat, topic, reply, markup, **fields):
        target = reply and chat.visible.get(reply["message_id"])
        if reply and not target and not reply.get("allow_sending_without_reply"):
            raise bad("message to be replied not found")
        rows = keyboard(markup)
        self._telegram.flood.message(chat.id)
        if chat.draft and chat.draft.topic == topic:
            chat.draft = None
        markup = {"inline_keyboard": rows} if rows else None
        return chat.add(self._telegram.me, topic, target, reply_markup=markup, **fields).raw

    def _edit(self, chat_id, message_id, markup, **fields):
        message = self._chat(chat_id).visible.get(message_id)
        if message is None:
            raise bad("message to edit not found")
        if message.raw["from"] != self._telegram.me:
            raise bad("message can't be edited")
        if fields and "text" not in message.raw:
            raise bad("there is no text in the message to edit")
        rows = keyboard(markup)
        if rows == message.keyboard and all(getattr(message, name) == new for name, new in fields.items()):
            raise bad(NOT_MODIFIED)
        self._telegram.flood.message(chat_id)
        message.change(reply_markup={"inline_keyboard": rows} if rows else None, **fields)
        return message.raw

    def get_me(self):
        return {**self._telegram.me, "can_join_groups": True, "can_read_all_group_messages": True}

    def set_my_commands(self, commands, scope=None):
        if len(commands) > 100:
            raise bad("BOT_COMMANDS_TOO_MUCH")
        for command in commands:
            if not re.fullmatch("[a-z0-9_]{1,32}", command["command"]):
                raise bad("BOT_COMMAND_INVALID")
            if not 1 <= len(command["description"]) <= 256:
                raise bad("BOT_COMMAND_DESCRIPTION_INVALID")
        scope = scope or {"type": "default"}
        key = self._chat(int(scope["chat_id"])).id if "chat_id" in scope else scope["type"]
        self._telegram.commands[key] = {entry["command"]: entry["description"] for entry in commands}
        return True

    def delete_my_commands(self, scope=None):
        return self.set_my_commands([], scope)

    def send_message(
        self,
        chat_id,
        text,
        entities=None,
        parse_mode=None,
        message_thread_id=None,
        reply_parameters=None,
        reply_markup=None,
        link_preview_options=None,
    ):
        chat = self._chat(chat_id, message_thread_id)
        fields = {**_content(text, entities, parse_mode), "link_preview_options": link_preview_options}
        return self._send(chat, message_thread_id, reply_parameters, reply_markup, **fields)

    def send_document(
        self,
        chat_id,
        document,
        caption="",
        caption_entities=None,
        parse_mode=None,
        message_thread_id=None,
        reply_parameters=None,
        reply_markup=None,
    ):
        chat = self._chat(chat_id, message_thread_id)
        if not isinstance(document, File):
            raise bad("wrong file identifier/HTTP URL specified")
        if not document.data:
            raise bad("file must be non-empty")
        if len(document.data) > MAX_UPLOAD:
            raise Refusal(413, "Request Entity Too Large")
        text, entities = formatted(caption, caption_entities, parse_mode, 1024, "message caption is too long")
        stored = {**self._telegram.store(document), "file_name": document.name}
        fields = {"caption": text, "caption_entities": entities, "document": stored, "file": document}
        return self._send(chat, message_thread_id, reply_parameters, reply_markup, **fields)

    def send_message_draft(
        self, chat_id, draft_id, text="", entities=None, parse_mode=None, message_thread_id=None, can_stop=False
    ):
        chat = self._chat(chat_id, message_thread_id)
        if chat_id < 0:
            raise bad("TEXTDRAFT_PEER_INVALID")
        if not draft_id:
            raise bad("RANDOM_ID_INVALID")
        text, entities = formatted(text, entities, parse_mode)
        self._telegram.flood.action(chat_id)
        chat.draft = Draft(draft_id, text, entities, message_thread_id, can_stop)
        chat.drafts.append(chat.draft)
        return True

    def edit_message_text(self, chat_id, message_id, text, entities=None, parse_mode=None, reply_markup=None):
        content = _content(text, entities, parse_mode, too_long="MESSAGE_TOO_LONG")
        return self._edit(chat_id, message_id, reply_markup, **content)

    def edit_message_reply_markup(self, chat_id, message_id, reply_markup=None):
        return self._edit(chat_id, message_id, reply_markup)

    def delete_message(self, chat_id, message_id):
        if not self._chat(chat_id).visible.pop(message_id, None):
            raise bad("message to delete not found")
        return True

    def send_chat_action(self, chat_id, action, message_thread_id=None):
        # The General topic's id is accepted here, though not for messages.
        self._chat(chat_id, None if message_thread_id == 1 else message_thread_id)
        if action not in ACTIONS:
            raise bad("wrong parameter action in request")
        self._telegram.flood.action(chat_id)
        return True

    def set_message_reaction(self, chat_id, message_id):
        if message_id not in self._chat(chat_id).visible:
            raise bad("message to react not found")
        return True

    def answer_callback_query(self, callback_query_id, text=""):
        if self._telegram.answers.get(callback_query_id, "") is not None:
            raise bad("query is too old and response timeout expired or query ID is invalid")
        if len(text) > 200:
            raise bad("MESSAGE_TOO_LONG")
        self._telegram.answers[callback_query_id] = text
        return True

    def get_chat_member(self, chat_id, user_id):
        return self._chat(chat_id).member(user_id)

    def leave_chat(self, chat_id):
        chat = self._chat(chat_id)
        if chat_id > 0:
            raise bad("chat member status can't be changed in private chats")
        chat.set_status("left", self._telegram.me["id"])
        return True

    def get_file(self, file_id):
        if file_id not in self._telegram.files:
            raise bad("invalid file_id")
        file, details = self._telegram.files[file_id]
        if details["file_size"] > MAX_DOWNLOAD:
            raise bad("file is too big")
        return present({**details, "file_path": f"files/{file_id}{PurePosixPath(file.name).suffix}"})


def _content(text, entities, parse_mode, **limits):
    if not text:
        raise bad("message text is empty")
    text, entities = formatted(text, entities, parse_mode, **limits)
    if not re.search(r"[^\s\x00-\x20\u180e\u200b-\u200f\u202e\u2800\ufeff\ufffc]", text):
        raise bad("text must be non-empty")
    return {"text": text, "entities": entities}
