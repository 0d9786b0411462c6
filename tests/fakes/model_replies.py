"""Writes a scripted behaviour in each protocol: whole, or as a stream's events."""

import itertools
import json
import re
import zlib

from tests.fakes.model_requests import count_tokens

WORD = object()  # yielded before each word's event, so that the server can pace or cut the stream
numbers = itertools.count(1)


def words(say):
    return re.findall(r"\s*\S+|\s+", say.text or "")


def tokens_out(say):
    return count_tokens((say.text or "") + say.reasoning + "".join(text for _, text in say.calls))


def parsed(arguments):
    """Protocols that carry arguments as an object give an empty one for a call that was cut off."""
    try:
        return json.loads(arguments)
    except ValueError:
        return {}


def chat(call, say):
    message = {"role": "assistant", "content": say.text}
    if say.reasoning and call.gateway not in ("openai", "mistral"):
        message["reasoning" if call.gateway == "groq" else "reasoning_content"] = say.reasoning
    if say.calls:
        message["tool_calls"] = [
            {"id": f"call_{next(numbers)}", "type": "function", "function": {"name": name, "arguments": text}}
            for name, text in say.calls
        ]
    finish = "length" if say.cut_off else "tool_calls" if say.calls else "stop"
    whole = {"id": f"chatcmpl-{next(numbers)}", "object": "chat.completion", "created": 1, "model": call.model}
    if say.usage:
        used = {"prompt_tokens": call.tokens, "completion_tokens": tokens_out(say)}
        whole["usage"] = used | {"total_tokens": sum(used.values())}
    return whole | {"choices": [{"index": 0, "message": message, "finish_reason": finish}]}


def chat_events(call, say):
    whole = chat(call, say)
    (choice,), usage = whole.pop("choices"), whole.pop("usage", None)
    whole["object"] = "chat.completion.chunk"

    def chunk(delta, finish=None):
        return whole | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    calls = choice["message"].pop("tool_calls", [])
    yield chunk(choice["message"] | {"content": ""})
    for word in words(say):
        yield WORD
        yield chunk({"content": word})
    for index, made in enumerate(calls):
        name, text = made["function"].values()
        yield chunk({"tool_calls": [made | {"index": index, "function": {"name": name, "arguments": text[:9]}}]})
        yield chunk({"tool_calls": [{"index": index, "function": {"arguments": text[9:]}}]})
    yield chunk({}, choice["finish_reason"])
    if usage and (call.gateway == "mistral" or call.body.get("stream_options", {}).get("include_usage")):
        yield whole | {"choices": [], "usage": usage}
    yield "[DONE]"


def responses(call, say):
    output = []
    if say.text:
        content = [{"type": "output_text", "text": say.text, "annotations": []}]
        output.append({"type": "message", "id": f"msg_{next(numbers)}", "role": "assistant", "content": content})
    for name, text in say.calls:
        ids = {"id": f"fc_{next(numbers)}", "call_id": f"call_{next(numbers)}"}
        output.append({"type": "function_call", "name": name, "arguments": text} | ids)
    used = {"input_tokens": call.tokens, "output_tokens": tokens_out(say)}
    return {
        "id": f"resp_{next(numbers)}",
        "object": "response",
        "created_at": 1,
        "model": call.model,
        "status": "incomplete" if say.cut_off else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if say.cut_off else None,
        "output": [item | {"status": "completed"} for item in output],
        "usage": used | {"total_tokens": sum(used.values())},
    }


def responses_events(call, say):
    whole = responses(call, say)
    yield {"type": "response.created", "response": whole | {"status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(whole["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        blank = {"content": []} if item["type"] == "message" else {"arguments": ""}
        yield {"type": "response.output_item.added", "output_index": index, "item": item | blank}
        if item["type"] == "message":
            for word in words(say):
                yield WORD
                yield {"type": "response.output_text.delta", "content_index": 0, "delta": word} | place
        else:
            yield {"type": "response.function_call_arguments.delta", "delta": item["arguments"]} | place
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{whole['status']}", "response": whole}


def anthropic(call, say):
    content = []
    if say.reasoning:
        content.append({"type": "thinking", "thinking": say.reasoning, "signature": f"signed-by-{call.model}"})
    if say.text:
        content.append({"type": "text", "text": say.text})
    for name, text in say.calls:
        content.append({"type": "tool_use", "id": f"toolu_{next(numbers)}", "name": name, "input": parsed(text)})
    return {
        "id": f"msg_{next(numbers)}",
        "type": "message",
        "role": "assistant",
        "model": call.model,
        "content": content,
        "stop_reason": "max_tokens" if say.cut_off else "tool_use" if say.calls else "end_turn",
        "usage": {"input_tokens": call.tokens, "output_tokens": tokens_out(say)},
    }


def anthropic_events(call, say):
    whole, arguments = anthropic(call, say), (text for _, text in say.calls)
    opening = {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": whole | opening}
    for index, block in enumerate(whole["content"]):
        blank = {key: type(block[key])() for key in ("text", "thinking", "signature", "input") if key in block}
        change = {"type": "content_block_delta", "index": index}
        yield {"type": "content_block_start", "index": index, "content_block": block | blank}
        if block["type"] == "text":
            for word in words(say):
                yield WORD
                yield change | {"delta": {"type": "text_delta", "text": word}}
        elif block["type"] == "thinking":
            for key in ("thinking", "signature"):
                yield change | {"delta": {"type": f"{key}_delta", key: block[key]}}
        else:
            yield change | {"delta": {"type": "input_json_delta", "partial_json": next(arguments)}}
        yield {"type": "content_block_stop", "index": index}
    usage = {"output_tokens": tokens_out(say)}
    yield {"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": usage}
    yield {"type": "message_stop"}


def gemini(call, say, *, with_text=True):
    signed = {"thoughtSignature": f"signed-by-{call.model}"} if say.reasoning else {}
    parts = [{"text": say.reasoning, "thought": True}] if say.reasoning else []
    parts += [{"text": say.text}] if say.text and with_text else []
    parts += [{"functionCall": {"name": name, "args": parsed(text)}} | signed for name, text in say.calls]
    finish = "MAX_TOKENS" if say.cut_off else "STOP"
    used = {"promptTokenCount": call.tokens, "candidatesTokenCount": tokens_out(say)}
    return {
        "candidates": [{"content": {"role": "model", "parts": parts or [{"text": ""}]}, "finishReason": finish}],
        "usageMetadata": used | {"totalTokenCount": sum(used.values())},
    }


def gemini_events(call, say):
    for word in words(say):
        yield WORD
        yield {"candidates": [{"content": {"role": "model", "parts": [{"text": word}]}}]}
    yield gemini(call, say, with_text=False)


def transcription(call, say):
    return {"text": say.text or ""}


def bag_of_words(text, size=64):
    """A vector that is close to those of texts with the same words."""
    vector = [0.01] * size
    for word in re.findall(r"\w+", text.casefold()):
        vector[zlib.crc32(word.encode()) % size] += 1
    return vector


def embeddings(call, say):
    vectors = [bag_of_words(one.text) for one in call.messages] if say.vectors is None else say.vectors
    return {
        "object": "list",
        "model": call.model,
        "data": [{"object": "embedding", "index": at, "embedding": one} for at, one in enumerate(vectors)],
        "usage": {"prompt_tokens": call.tokens, "total_tokens": call.tokens},
    }


def gemini_embeddings(call, say):
    return {"embeddings": [{"values": one["embedding"]} for one in embeddings(call, say)["data"]]}


def failure(route, fail):
    if route == "anthropic":
        return {"type": "error", "error": {"type": fail.code or "api_error", "message": fail.message}}
    if route.startswith("gemini"):
        return {"error": {"code": fail.status, "message": fail.message, "status": fail.code or "UNKNOWN"}}
    kind = "server_error" if fail.status >= 500 else "invalid_request_error"
    details = {"message": fail.message, "type": kind, "code": fail.code}
    if fail.failed_generation is not None:
        details["failed_generation"] = fail.failed_generation
    return {"error": details}


WHOLE = {
    write.__name__: write
    for write in (chat, responses, anthropic, gemini, transcription, embeddings, gemini_embeddings)
}
EVENTS = {"chat": chat_events, "responses": responses_events, "anthropic": anthropic_events, "gemini": gemini_events}
