"""Reads each protocol's request into a Call, refusing what the real services refuse."""

import json

from tests.fakes.model_script import Fail, Message

FIELDS = {
    "system": {"role", "content", "name"},
    "developer": {"role", "content", "name"},
    "user": {"role", "content", "name"},
    "assistant": {"role", "content", "name", "tool_calls"},
    "tool": {"role", "content", "name", "tool_call_id"},
}
EXTRA_FIELDS = {gateway: {"reasoning_content"} for gateway in ("deepseek", "xai", "endpoint")}
IMAGE_TOKENS = 800


def count_tokens(text):
    """Roughly what a modern tokenizer makes of the text: four bytes a token."""
    return (len(text.encode(errors="replace")) + 3) // 4


def require(condition, complaint):
    if not condition:
        raise Fail(400, complaint, "invalid_request_error")


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def text_of(parts):
    return "\n".join(part["text"] for part in parts if "text" in part and not part.get("thought"))


def image_data(url):
    require(url.startswith("data:image/"), "Invalid image URL")
    return url.partition(",")[2]


def read_chat(call, body):
    for sent in body["messages"]:
        unknown = set(sent) - FIELDS[sent["role"]] - EXTRA_FIELDS.get(call.gateway, set())
        parts, calls = blocks(sent.get("content")), sent.get("tool_calls") or []
        unknown.update(*(set(part) - {"type", "text", "image_url"} for part in parts))
        unknown.update(*(set(made) - {"id", "type", "function"} for made in calls))
        require(not unknown, f"messages: property {sorted(unknown)} is unsupported")
        images = [image_data(part["image_url"]["url"]) for part in parts if "image_url" in part]
        made = [(made["id"], made["function"]["name"]) for made in calls]
        call.messages.append(Message(sent["role"], text_of(parts), images, made, sent.get("tool_call_id")))
    call.tools = [tool["function"]["name"] for tool in body.get("tools") or []]
    call.forced = body.get("tool_choice") not in (None, "auto", "none")
    call.max_tokens = body.get("max_tokens") or body.get("max_completion_tokens") or 0


def read_responses(call, body):
    if body.get("instructions"):
        call.messages.append(Message("system", body["instructions"]))
    for item in body["input"]:
        match item.get("type", "message"):
            case "message":
                parts = blocks(item["content"])
                images = [image_data(part["image_url"]) for part in parts if "image_url" in part]
                call.messages.append(Message(item["role"], text_of(parts), images))
            case "function_call":
                if call.messages[-1].role != "assistant":
                    call.messages.append(Message("assistant"))
                call.messages[-1].tool_calls.append((item["call_id"], item["name"]))
            case "function_call_output":
                call.messages.append(Message("tool", text_of(blocks(item["output"])), answers=item["call_id"]))
            case other:
                require(other == "reasoning", f"Invalid input type {other}")
    call.tools = [tool["name"] for tool in body.get("tools") or []]
    call.forced = body.get("tool_choice") not in (None, "auto", "none")
    call.max_tokens = body.get("max_output_tokens") or 0


def read_anthropic(call, body):
    require("max_tokens" in body, "max_tokens: Field required")
    require(json.dumps(body).count('"cache_control"') <= 4, "A maximum of 4 blocks with cache_control")
    if body.get("system"):
        call.messages.append(Message("system", text_of(blocks(body["system"]))))
    for sent in body["messages"]:
        require(set(sent) == {"role", "content"}, "messages: Extra inputs are not permitted")
        parts = blocks(sent["content"])
        require(all(part.get("text", "-").strip() for part in parts), "text content blocks must be non-empty")
        for part in parts:
            if part["type"] == "thinking":
                require(part.get("signature") == f"signed-by-{call.model}", "Invalid signature in thinking")
        results = [part for part in parts if part["type"] == "tool_result"]
        for part in results:
            call.messages.append(Message("tool", text_of(blocks(part["content"])), answers=part["tool_use_id"]))
        if len(results) < len(parts) or not parts:
            images = [part["source"]["data"] for part in parts if part["type"] == "image"]
            made = [(part["id"], part["name"]) for part in parts if part["type"] == "tool_use"]
            call.messages.append(Message(sent["role"], text_of(parts), images, made))
    call.tools = [tool["name"] for tool in body.get("tools") or []]
    call.forced = body.get("tool_choice", {}).get("type") in ("tool", "any")
    call.max_tokens = body["max_tokens"]


def read_gemini(call, body):
    def either(holder, camel, snake):
        return holder.get(camel) or holder.get(snake) or {}

    if system := either(body, "systemInstruction", "system_instruction"):
        call.messages.append(Message("system", text_of(system["parts"])))
    for sent in body["contents"]:
        parts = sent["parts"]
        results = [found for part in parts if (found := either(part, "functionResponse", "function_response"))]
        for found in results:
            text = json.dumps(found["response"], ensure_ascii=False)
            call.messages.append(Message("tool", text, answers=found["name"]))
        if len(results) < len(parts):
            images = [found["data"] for part in parts if (found := either(part, "inlineData", "inline_data"))]
            made = [found["name"] for part in parts if (found := either(part, "functionCall", "function_call"))]
            role = "assistant" if sent.get("role") == "model" else "user"
            call.messages.append(Message(role, text_of(parts), images, [(name, name) for name in made]))
    for tool in body.get("tools") or []:
        call.tools += [one["name"] for one in either(tool, "functionDeclarations", "function_declarations")]
    call.forced = body.get("toolConfig", {}).get("functionCallingConfig", {}).get("mode") == "ANY"
    config = body.get("generationConfig", {})
    call.max_tokens = either(config, "maxOutputTokens", "max_output_tokens") or 0


READERS = {"chat": read_chat, "responses": read_responses, "anthropic": read_anthropic, "gemini": read_gemini}


def read(call):
    """Fills in the call from its body. Raises Fail for a request that is not well formed."""
    if call.route.endswith("embeddings"):
        texts = call.body.get("input") or [text_of(one["content"]["parts"]) for one in call.body["requests"]]
        call.messages = [Message("user", text) for text in ([texts] if isinstance(texts, str) else texts)]
        require(0 < len(call.messages) <= 2048, "input must hold 1 to 2048 items")
        require(all(message.text for message in call.messages), "input cannot be an empty string")
    elif call.route != "transcription":
        READERS[call.route](call, call.body)
        check_conversation(call.messages)
        require(call.tools or not call.forced, "tool_choice is only allowed when tools are specified")
    tools = json.dumps(call.body["tools"], ensure_ascii=False) if call.tools else ""
    call.tokens = count_tokens(call.text + tools) + 3 * len(call.messages) + IMAGE_TOKENS * len(call.images)


def check_conversation(messages):
    require(messages, "messages must not be empty")
    waiting = []
    for message in messages:
        if message.role == "tool":
            require(message.answers in waiting, "A tool message must answer a preceding tool call")
            waiting.remove(message.answers)
            continue
        require(not waiting, "An assistant message with tool calls must be followed by their results")
        if message.role == "assistant":
            require(message.text.strip() or message.tool_calls, "Assistant content must not be empty or null")
        waiting = [call_id for call_id, _ in message.tool_calls]
    require(not waiting, "An assistant message with tool calls must be followed by their results")
