"""Reads Telegram Desktop's result.json, one message at a time."""

import codecs
from collections.abc import Iterator
from datetime import datetime, tzinfo
from hashlib import blake2s
from types import SimpleNamespace
from typing import IO, Any

import ijson

from memory.transfer.records import LATEST_TIME, ImportedMessage, UnreadableImport

Event = tuple[str, str, Any]

MAX_PATH_CHARACTERS = 2_000  # hundreds of levels
REMEDY = "In Telegram Desktop, open the chat, choose Export chat history, and pick JSON."
ACCOUNT_CHATS = ("chats.list.item", "left_chats.list.item")
# What is worth keeping of a message that has no words of its own.
ATTACHMENTS = ("poll", "todo_list", "contact_information", "place_name", "location_information", "file_name")


def read(file: IO[bytes], encoding: str, zone: tzinfo) -> Iterator[ImportedMessage]:
    """Messages without words, such as bare photos, stickers and service notices, are left out."""

    def events() -> Iterator[Event]:
        file.seek(0)
        # Only `read` recodes, and ijson would go past it to the file's own `readinto`.
        recoded = SimpleNamespace(read=codecs.EncodedFile(file, "utf-8", encoding).read)
        # Each event spells out its path, so deep nesting costs its square; a small buffer stops it early.
        for event in ijson.parse(recoded, buf_size=4096, use_float=True):
            if len(event[0]) > MAX_PATH_CHARACTERS:
                raise UnreadableImport(f"This JSON is nested more deeply than any export. {REMEDY}")
            yield event

    try:
        prefix, chat = _find_chat(events())
        for number, message in enumerate(ijson.items(events(), f"{prefix}.item"), 1):
            try:
                if message.get("type") != "service" and (text := _words(message)).strip():
                    yield _message(message, text, chat, zone)
            except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError) as error:
                raise UnreadableImport(f"Message {number} has no valid date or text. {REMEDY}") from error
    except ijson.JSONError as error:
        raise UnreadableImport(
            "The file is cut off or is not valid JSON. Let the export finish, or export the chat again."
        ) from error


def _find_chat(events: Iterator[Event]) -> tuple[str, dict[str, Any]]:
    """Where the only chat's messages are, and its id, type and name."""
    chat: dict[str, Any] = {}
    found = None
    for prefix, event, value in events:
        parent, _, key = prefix.rpartition(".")
        if parent and parent not in ACCOUNT_CHATS:
            continue
        if key in ("id", "type", "name"):
            chat[key] = value
        elif key == "messages" and event == "start_array":
            if found:
                raise UnreadableImport(f"This export holds several chats, but memory belongs to one. {REMEDY}")
            found = prefix
        if found == "messages" and "id" in chat and "type" in chat:
            break
    if not found:
        raise UnreadableImport(f"This JSON holds no Telegram messages. {REMEDY}")
    return found, chat


def _message(message: dict[str, Any], text: str, chat: dict[str, Any], zone: tzinfo) -> ImportedMessage:
    if message.get("date_unixtime"):
        at = float(message["date_unixtime"])
    else:
        date = datetime.fromisoformat(message["date"])
        at = date.replace(tzinfo=date.tzinfo or zone).timestamp()
    if not 0 <= at < LATEST_TIME:
        raise ValueError("the date is out of range")
    # Message ids are counted per account, so two people's chats with one bot can share both ids. The
    # second within the quarter of an hour tells them apart, and is the same in every time zone.
    key = (chat.get("id") or chat.get("name"), message.get("id") or (at, text), int(at) % 900)
    origin = f"tg:{blake2s(' '.join(map(str, key)).encode(), digest_size=8).hexdigest()}"
    speaker = str(message.get("from") or "Deleted Account")
    sender = str(message.get("from_id")).removeprefix("user")
    speaker_id = int(sender) if sender.isdecimal() and len(sender) < 19 else None
    if "forwarded_from" in message:
        author = message["forwarded_from"] or "Deleted Account"
        return ImportedMessage("document", f"{author} (forwarded by {speaker})", speaker_id, text, at, origin)
    from_bot = chat.get("type") == "bot_chat" and sender == str(chat.get("id"))
    return ImportedMessage("assistant" if from_bot else "user", speaker, speaker_id, text, at, origin)


def _words(message: dict[str, Any]) -> str:
    if text := _text(message.get("text") or message.get("rich_message") or ""):
        return text
    kind = next((kind for kind in ATTACHMENTS if message.get(kind)), None)
    if kind is None or (kind == "file_name" and message.get("media_type") not in (None, "audio_file")):
        return ""
    details = message[kind]
    if kind in ("poll", "todo_list"):
        values = map(_text, [details.get("question") or details["title"], *details.get("answers", [])])
    else:
        values = map(str, details.values() if isinstance(details, dict) else [details, message.get("address", "")])
    return f"[{kind.split('_')[0]}: {', '.join(filter(None, values))}]"


def _text(node: Any, key: str = "text") -> str:
    """The words of a string, a list of formatted pieces, or the nested blocks of a rich message."""
    if isinstance(node, dict):
        return "\n".join(filter(None, (_text(value, name) for name, value in node.items() if name != "old_text")))
    if isinstance(node, list):
        return {"text": "", "cells": " | "}.get(key, "\n").join(filter(None, (_text(one, key) for one in node)))
    return node if isinstance(node, str) and key == "text" else ""
