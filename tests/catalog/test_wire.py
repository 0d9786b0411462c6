"""What goes over the wire in each protocol, and what is made of the answer."""

import asyncio
import json
import logging
import traceback
from dataclasses import replace

import pytest

from catalog import Request
from tests.catalog.rig import (
    BEES,
    HI,
    PROTOCOLS,
    QUICK_CHAT,
    TOOLS,
    each_format,
    each_protocol,
    failure_of,
    whole_and_streamed,
)
from tests.fakes.models import Say, cut_arguments, drop, error, hang, html_404, say, tool_use_failed

PICTURE = [
    {"type": "text", "text": "What is this?"},
    {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}},
]


@each_protocol
@whole_and_streamed
async def test_each_gateway_gets_its_own_key_and_path(rig, models, entry, on_text):
    models.default = "Xin chào, 世界"

    answer = await rig.chat(entry, request=replace(HI, tools=TOOLS), on_text=on_text, payer=7)

    (call,), (attempt,) = models.calls, rig.attempts
    assert answer.value.text == "Xin chào, 世界"
    assert (call.key, call.model, call.stream) == (models.key(call.gateway), answer.entry.model, bool(on_text))
    assert (call.route == "responses") == (entry == "sol-by-responses")
    assert (attempt.tokens_in, attempt.tokens_out, attempt.payer) == (call.tokens, 5, 7)
    prices = answer.entry.input_price or 0, answer.entry.output_price or 0
    assert attempt.cost == pytest.approx((call.tokens * prices[0] + 5 * prices[1]) / 1e6)


@pytest.mark.parametrize("name", ["gpt-5.5-pro", "openai/gpt-6-luna", "anthropic/claude-x", "qwen3:8b"])
async def test_an_endpoint_gets_chat_completions_and_the_name_as_written(rig, models, name):
    rig.set_up("endpoint", REMEMBOT_API_MODEL=name)

    await rig.save(name)

    assert [(call.route, call.model) for call in models.calls] == [("chat", name)]


async def test_a_keyless_endpoint_gets_no_key_from_the_environment(rig, models, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-of-someone-else")
    rig.set_up("endpoint", REMEMBOT_API_KEY="")

    await failure_of(rig.chat("local-model"))

    assert [call.key for call in models.calls] == ["no-key"]


@each_protocol
@whole_and_streamed
async def test_a_tool_loop_can_go_on_with_any_model(rig, models, entry, on_text):
    models.script(rig.catalog.entries[entry].model, Say(None, (("save_memory", json.dumps(BEES)),), "Private"))
    reply = (await rig.chat(entry, request=replace(HI, tools=TOOLS), on_text=on_text)).value
    (made,) = reply.tool_calls
    assert (made.name, json.loads(made.arguments)) == ("save_memory", BEES)
    result = {"role": "tool", "tool_call_id": made.id, "content": "Done"}
    follow_up = Request(messages=[*HI.messages, json.loads(json.dumps(reply.message)), result], tools=TOOLS)

    for other in PROTOCOLS.values():
        await rig.chat(other, request=follow_up)

        sent = json.dumps(models.calls[-1].body)
        proof = {"claude-sonnet-4-6": "signed-by", "gemini-3.5-flash-lite": "signed-by", "deepseek-flash": "Private"}
        if other != entry:
            assert "Private" not in sent and "signed-by" not in sent
        elif entry in proof:
            assert proof[entry] in sent
    assert models.refused == []


async def test_empty_turns_and_unknown_fields_are_not_sent(rig, models):
    history = [
        {"role": "assistant", "content": None},
        {"role": "assistant", "content": "Hello", "reasoning_details": [{"text": "hm"}]},
    ]

    await rig.chat("gpt-6-luna", request=Request(messages=[*HI.messages, *history, *HI.messages]))

    assert models.calls[0].text == "hi\nHello\nhi"


@each_format
async def test_pictures_go_only_to_models_that_see(rig, models, entry):
    answer = await rig.chat(entry, request=Request(messages=[{"role": "user", "content": PICTURE}]))

    assert models.calls[0].images == (["iVBORw0KGgo="] if answer.entry.vision else [])


@each_format
async def test_only_anthropic_gets_cache_marks(rig, models, entry):
    messages = [{"role": role, "content": role} for role in ("system", "user", "assistant", "user")]

    await rig.chat(entry, request=Request(messages=messages, stable_messages=3))

    assert json.dumps(models.calls[0].body).count("cache_control") == (2 if "claude" in entry else 0)
    assert "cache_control" not in json.dumps(messages)


@each_format
@whole_and_streamed
async def test_cut_off_arguments_are_flagged_and_never_repaired(rig, models, entry, on_text):
    models.default = cut_arguments()

    reply = (await rig.chat(entry, request=replace(HI, tools=TOOLS), on_text=on_text)).value

    assert reply.cut_off
    assert reply.tool_calls[0].arguments in ("{}", models.default.calls[0][1])


REFUSALS = [
    (error(401, "Invalid API Key"), "bad_key"),
    (error(402, "Payment required"), "no_credit"),
    (error(429, "You exceeded your current quota", code="insufficient_quota"), "no_credit"),
    (error(400, "Your credit balance is too low to access the API"), "no_credit"),
    (error(403, "Project has no access"), "forbidden"),
    (error(404, "The model `x` does not exist", code="model_not_found"), "retired"),
    (error(400, "It is no longer supported", code="model_decommissioned"), "retired"),
    (html_404(), "bad_address"),
    (error(429, "Slow down", retry_after=50), "rate_limited"),
    (error(413, "Request too large: Limit 8000, Requested 9500", code="rate_limit_exceeded"), "too_large"),
    (error(400, "This model's maximum context length is 400 tokens"), "too_large"),
    (error(400, "Odd request"), "rejected"),
    *((error(status), "unavailable") for status in (500, 503, 524, 529)),
]


@each_format
@whole_and_streamed
async def test_refusals_are_told_apart_and_litellm_never_retries(rig, models, entry, on_text):
    models.groq_limit = None
    unshrinkable = Request(messages=[{"role": "user", "content": "1 " * 8000}])
    for refusal, _ in REFUSALS:
        models.default = refusal
        walk = rig.chat(entry, request=unshrinkable, policy=replace(QUICK_CHAT, pauses=()), on_text=on_text)
        failure = await failure_of(walk)
        assert failure.retry_after == refusal.retry_after

    assert rig.outcomes == [outcome for _, outcome in REFUSALS]
    assert len(models.calls) == len(REFUSALS)
    assert [bool(attempt.remedy) for attempt in rig.attempts] == [True] * 8 + [False] * 8
    assert not any(attempt.cost or attempt.tokens_in for attempt in rig.attempts)


@each_format
async def test_a_broken_stream_is_replaced_and_still_counted(rig, models, entry):
    models.always(rig.catalog.entries[entry].model, drop("one two three four five six seven"))
    models.always("local-model", "Second try")
    shown = []

    answer = await rig.chat(entry, "local-model", policy=replace(QUICK_CHAT, pauses=()), on_text=shown.append)

    assert shown[-3:] == ["one two three four five", "Second", "Second try"]
    assert (answer.entry.id, rig.outcomes) == ("local-model", ["cut", "ok"])
    assert rig.attempts[0].tokens_out >= 5 and rig.attempts[0].cost > 0


@each_format
@pytest.mark.parametrize("midway", [False, True], ids=["silent", "midway"])
async def test_cancelling_closes_the_connection_and_is_counted(rig, models, entry, midway):
    models.default = say(" ".join(map(str, range(9000))), pause=0.002) if midway else hang()
    begun = asyncio.Event() if midway else models.default.reached
    walk = asyncio.create_task(rig.chat(entry, on_text=lambda _: begun.set()))
    await begun.wait()

    walk.cancel()

    await asyncio.wait([walk])
    await models.until(lambda: models.calls[0].abandoned, timeout=5)
    assert walk.cancelled() and rig.outcomes == ["cancelled"] and rig.attempts[0].cost > 0
    assert rig.chain.resting() == {}


@whole_and_streamed
async def test_usage_is_estimated_when_the_provider_gives_none(rig, models, on_text):
    models.default = say("A short answer of some words", usage=False)

    await rig.chat("gpt-oss-120b", on_text=on_text)

    assert rig.attempts[0].tokens_in > 0 and 6 <= rig.attempts[0].tokens_out <= 12


@whole_and_streamed
async def test_half_a_surrogate_pair_never_leaves_the_chain(rig, models, on_text):
    models.default = "broken \ud83d emoji"

    assert (await rig.chat("gpt-oss-120b", on_text=on_text)).value.text == "broken \ufffd emoji"


async def test_what_a_provider_quotes_reaches_no_log_or_traceback(rig, models, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    models.script("gpt-oss-120b", tool_use_failed("I keep bees"))
    models.default = error(500, "I keep bees")

    failure = await failure_of(rig.save())

    written = caplog.text + "".join([*capfd.readouterr(), *traceback.format_exception(failure)])
    assert "keep bees" not in written + repr(rig.attempts) and "0123456789abcdef" not in written
