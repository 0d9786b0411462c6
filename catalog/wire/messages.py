"""Shapes messages for one model, and makes a Reply of what it sent back."""

import hashlib
import json
import re
import secrets
from collections.abc import Sequence
from typing import Any

from catalog.exchange import Json, Reply, Request, ToolCall
from catalog.models.entries import Entry
from catalog.text import PICTURE_TOKENS, estimate_tokens, storable, strip_reasoning

PRIVATE = "for_same_model"
PRIVATE_FIELDS = ("reasoning_content", "thinking_blocks", "reasoning_items", "provider_specific_fields")
UNSEEN = {"type": "text", "text": "[a picture, which you cannot see]"}


def size(request: Request) -> int:
    """The prompt's estimated tokens."""
    tokens = estimate_tokens(json.dumps(request.tools, ensure_ascii=False)) if request.tools else 0
    for message in request.messages:
        content = message.get("content") or ""
        for part in [{"text": content}] if isinstance(content, str) else content:
            tokens += estimate_tokens(part["text"]) if "text" in part else PICTURE_TOKENS
        tokens += 4 + sum(estimate_tokens(call["function"]["arguments"]) for call in message.get("tool_calls") or ())
    return tokens


def shaped(request: Request, entry: Entry, protocol: str) -> list[dict[str, Any]]:
    """Copies of the messages, with only what this model accepts."""

    def portable(call_id: str) -> str:
        fits = re.fullmatch(r"[A-Za-z0-9]{9}" if protocol == "mistral" else r"[\w-]{1,40}", call_id)
        return call_id if fits or call_id in own_ids else hashlib.sha256(call_id.encode()).hexdigest()[:9]

    messages: list[dict[str, Any]] = []
    own_ids: set[str] = set()
    for index, given in enumerate(request.messages):
        content = given.get("content")
        if content and not isinstance(content, str):
            content = [dict(part if entry.vision or "text" in part else UNSEEN) for part in content]
        message = {"role": given["role"], "content": content}
        if given["role"] == "tool":
            message["tool_call_id"] = portable(given["tool_call_id"])
        elif given.get(PRIVATE, {}).get("target") == entry.target:
            message |= json.loads(given[PRIVATE]["fields"])
            own_ids.update(call["id"] for call in message["tool_calls"])
        elif calls := given.get("tool_calls"):
            message["tool_calls"] = [_call(portable(call["id"]), **call["function"]) for call in calls]
        elif not content or (isinstance(content, str) and content.isspace()):
            continue
        if protocol == "anthropic" and request.stable_messages and index in (0, request.stable_messages - 1):
            (content[-1] if isinstance(content, list) else message)["cache_control"] = {"type": "ephemeral"}
        messages.append(message)
    return messages


def without_tools(request: Request) -> Request:
    """The request for a model that takes no tools: a forced call is asked for as text."""
    if not (function := forced_function(request)):
        return Request(messages=request.messages)
    asking = f"Reply with only a JSON object, the arguments of this function: {json.dumps(function)}"
    *earlier, last = request.messages
    return Request(messages=[*earlier, {**last, "content": f"{last['content']}\n\n{asking}"}])


def forced_function(request: Request) -> Json | None:
    return next((t["function"] for t in request.tools if t["function"]["name"] == request.forced_tool), None)


def reply_from(raw: Json, entry: Entry, *, cut_off: bool) -> Reply:
    """`raw` is an assistant message as litellm gives it."""
    text = strip_reasoning(storable(raw.get("content") or ""))
    calls, plain, own = [], [], []
    for made in raw.get("tool_calls") or ():
        # litellm appends Gemini's signature to the id; the call's own fields hold it too.
        call_id = (made.get("id") or secrets.token_hex(8)).partition("__thought__")[0]
        name, arguments = (made["function"].get("name") or "", storable(made["function"].get("arguments") or ""))
        calls.append(ToolCall(id=call_id, name=name, arguments=arguments))
        plain.append(_call(call_id, name, arguments if _is_object(arguments) else "{}"))
        own.append(plain[-1] | _picked(made, PRIVATE_FIELDS))
    message: dict[str, Any] = {"role": "assistant", "content": text or None}
    if calls:
        fields = json.dumps(_picked(raw, PRIVATE_FIELDS) | {"tool_calls": own})
        message |= {"tool_calls": plain, PRIVATE: {"target": entry.target, "fields": fields}}
    return Reply(text=text, tool_calls=tuple(calls), cut_off=cut_off, message=message)


def _call(call_id: str, name: str, arguments: str) -> dict[str, Any]:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _picked(holder: Json, keys: Sequence[str]) -> dict[str, Any]:
    return {key: holder[key] for key in keys if holder.get(key)}


def _is_object(arguments: str) -> bool:
    try:
        return isinstance(json.loads(arguments), dict)
    except (ValueError, RecursionError):
        return False
