"""The walker's two layers, its time limits and its rests."""

import asyncio
import json
import random
import subprocess
import sys
from dataclasses import replace

import pytest

from catalog import Request, estimate_tokens
from tests.catalog.rig import BEES, FIRST, QUICK_CHAT, QUICK_MEMORY, SECOND, each_format, failure_of, whole_and_streamed
from tests.fakes.models import cut_arguments, empty, error, hang, html_404, say, tool_use_failed


def filling(rooms, word="word "):
    """A `compose` that uses all the room it is given."""

    def compose(_, room):
        rooms.append(room)
        return Request(messages=[{"role": "user", "content": word * (room * 99 // estimate_tokens(word * 100))}])

    return compose


async def test_four_models_fail_in_four_ways_and_the_fifth_saves(rig, models):
    models.always("gpt-oss-120b", tool_use_failed())
    models.always("qwen3.8-27b", "Noted.")
    models.always("gpt-oss-20b", cut_arguments())
    models.always("gpt-6-luna", error(524))

    answer = await rig.save()

    assert answer.entry.id == "claude-haiku-5-5"
    assert rig.outcomes == ["tool_use_failed", "wrong_answer", "wrong_answer", *["unavailable"] * 4, "ok"]
    assert [attempt.cost > 0 for attempt in rig.attempts] == [True] * 3 + [False] * 4 + [True]
    assert list(rig.chain.resting()) == ["openai/gpt-6-luna"]


async def test_no_model_is_entered_twice_under_any_id(rig, models):
    models.default = empty()

    failure = await failure_of(rig.chat(FIRST, SECOND, "memory/gpt-oss-120b", FIRST))

    assert (models.asked, failure.outcomes) == ([FIRST, SECOND], ("empty", "empty"))


async def test_a_reply_of_reasoning_alone_moves_on_and_is_never_shown(rig, models):
    models.always(FIRST, "<think>Let me see")
    models.always(SECOND, "<think>hm hm</think> Hello there")
    shown = []

    await rig.chat(FIRST, SECOND, on_text=shown.append)

    assert (rig.outcomes, shown) == (["empty", "ok"], ["Hello", "Hello there"])


@pytest.mark.parametrize(
    ("policy", "failures", "waits"),
    [
        ("MEMORY", [error(503)] * 4, [1, 2, 4]),
        ("MEMORY", [error(429, retry_after=9), error(429, retry_after=90)], [9]),
        ("CHAT", [error(503)] * 2, [1]),
        ("CHAT", [error(429, retry_after=9)], []),
    ],
)
async def test_backoff_follows_the_policy_and_the_provider(rig, models, monkeypatch, policy, failures, waits):
    slept, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: sleep(slept.append(seconds) or 0))
    models.script(FIRST, *failures)

    answer = await rig.chat(FIRST, SECOND, policy=getattr(sys.modules["catalog"], policy))

    assert (answer.entry.id, [seconds for seconds in slept if seconds]) == (SECOND, waits)


async def test_a_hung_model_is_dropped_and_the_next_job_skips_it(rig, models):
    models.always(FIRST, hang())
    await failure_of(rig.save(FIRST, policy=replace(QUICK_MEMORY, time_limit=0.3)))

    await rig.save()

    assert rig.outcomes == ["timeout", "ok"] and models.asked[-1] == "qwen3.8-27b"


async def test_an_entry_may_take_longer_than_the_policy_allows(rig):
    rig.set_up("groq", toml=f"[models.{FIRST}]\ntime_limit = 60\nsilence_limit = 60")

    await rig.chat(FIRST, policy=replace(QUICK_CHAT, time_limit=0, lone_silence_limit=0), on_text=len)

    assert rig.outcomes == ["ok"]


async def test_chat_tries_a_resting_model_last_and_an_answer_wakes_it(rig, models):
    models.script(FIRST, error(500), error(500))
    await rig.chat(FIRST, SECOND)
    models.script(SECOND, empty())

    await rig.chat(FIRST, SECOND)

    assert models.asked[3:] == [SECOND, FIRST] and rig.chain.resting() == {}


async def test_a_job_skips_resting_models_unless_all_rest(rig, models):
    models.default = error(429, retry_after=100)
    await failure_of(rig.save(FIRST))
    models.default = "Noted."

    skipping = await failure_of(rig.save(FIRST, SECOND))
    await failure_of(rig.save(FIRST))

    assert models.asked == [FIRST, SECOND, FIRST]
    assert not skipping.answered_wrongly, "the resting model may yet get it right"
    assert 90 < rig.chain.resting()["groq/openai/gpt-oss-120b"] <= 100
    rig.chain.wake()
    assert rig.chain.resting() == {}


async def test_a_jobs_rate_limit_does_not_hold_up_chat(rig, models):
    models.script(FIRST, error(429, retry_after=100))
    await rig.save()

    assert (await rig.chat(FIRST, SECOND)).entry.id == FIRST


@pytest.mark.parametrize(("give_way", "waits"), [(60, True), (0.01, False)])
async def test_a_job_gives_way_to_chat_on_a_shared_quota_for_a_while(rig, models, give_way, waits):
    models.script(FIRST, held := hang())
    chat = asyncio.create_task(rig.chat(FIRST))
    await held.reached.wait()

    job = asyncio.create_task(rig.save(policy=replace(QUICK_MEMORY, give_way=give_way)))
    await asyncio.wait([job], timeout=0.2 if waits else 20)
    held.release()

    await asyncio.gather(chat, job)
    assert rig.attempts[0].purpose == ("chat" if waits else "memory")


async def test_a_bad_key_rests_the_whole_gateway_and_names_the_variable(rig, models):
    rig.set_up("groq", "openai", GROQ_API_KEY="mistyped")

    await rig.save()
    await rig.save()

    assert models.asked == [FIRST, SECOND, SECOND] and list(rig.chain.resting()) == ["groq"]
    assert "GROQ_API_KEY" in rig.attempts[0].remedy


@pytest.mark.parametrize(
    ("first", "second", "wrongly"),
    [
        ("Noted.", tool_use_failed(), True),
        ("Noted.", error(401), True),
        ("Noted.", error(503), False),
        (error(413), error(400), True),
        (error(401), html_404(), False),
    ],
)
async def test_a_failed_walk_says_whether_waiting_can_help(rig, models, first, second, wrongly):
    models.always(FIRST, first)
    models.always(SECOND, second)

    assert (await failure_of(rig.save(FIRST, SECOND))).answered_wrongly is wrongly


@pytest.mark.parametrize("word", ["word ", "杭州出差", "Đà Nẵng ", "أحب القهوة "])
async def test_a_full_request_fits_groqs_free_plan(rig, models, word):
    await rig.chat(FIRST, compose=filling([], word))

    assert rig.outcomes == ["ok"] and models.calls[0].tokens > 2500


@each_format
async def test_a_small_window_is_learnt_from_one_refusal(rig, models, entry):
    models.context[rig.catalog.entries[entry].model], rooms = 4000, []

    def compose(entry, room):
        return filling(rooms)(entry, min(room, 6000))

    await rig.chat(entry, compose=compose)
    await rig.chat(entry, compose=compose)

    assert (rig.outcomes, rooms) == (["too_large", "ok", "ok"], [6000, 3000, 3000])


async def test_a_short_prompt_fits_a_small_window_once_max_tokens_shrinks(rig, models):
    models.context["local-model"] = 4000

    await rig.chat("local-model")

    assert [call.max_tokens for call in models.calls] == [4096, 1000]


async def test_a_request_that_cannot_shrink_moves_on_without_waiting(rig, models):
    request = Request(messages=[{"role": "user", "content": "word " * 7600}])

    await rig.chat(FIRST, SECOND, request=request)

    assert (rig.outcomes, rig.chain.resting()) == (["too_large", "ok"], {})


async def test_shrinking_is_bounded_and_a_fruitless_guess_is_forgotten(rig, models):
    models.script("local-model", *[error(413)] * 4)
    rooms = []

    await failure_of(rig.chat("local-model", compose=filling(rooms)))
    await rig.chat("local-model", compose=filling(rooms))

    assert rooms[0] > rooms[1] > rooms[2] > rooms[3] and rooms[4] == rooms[0]


async def test_forcing_is_dropped_once_for_a_model_that_rejects_it(rig, models):
    models.default = lambda call: error(400, "Thinking mode does not support this tool_choice") if call.forced else None

    await asyncio.gather(rig.save("deepseek-flash"), rig.save("deepseek-flash"))
    models.script("deepseek-flash", "Noted.")
    await failure_of(rig.save("deepseek-flash"))

    assert rig.outcomes.count("ok") == 2 and rig.outcomes[-1] == "wrong_answer"
    assert not models.calls[-1].forced


async def test_a_model_without_tools_is_asked_for_the_call_as_text(rig, models):
    models.default = lambda call: error(400, "gemma does not support tools") if call.tools else json.dumps(BEES)

    assert (await rig.save("local-model")).value == BEES
    assert rig.outcomes == ["no_tools", "ok"] and "history_entry" in models.calls[-1].last


@whole_and_streamed
@pytest.mark.parametrize(
    "way", [say, tool_use_failed, lambda text: tool_use_failed(text, in_stream=True)], ids=["text", "400", "200"]
)
async def test_a_call_written_as_text_is_recovered_only_if_complete(rig, models, way, on_text):
    written = f"<function=save_memory>{json.dumps(BEES)}"
    models.script(FIRST, way(written), way(written[:-3]))

    assert (await rig.save(FIRST, on_text=on_text)).value == BEES
    assert (await failure_of(rig.save(FIRST, on_text=on_text))).answered_wrongly


@pytest.mark.parametrize("place", ["compose", "accept", "on_text"])
async def test_a_callers_bug_is_not_taken_for_a_models_failure(rig, place):
    with pytest.raises(ZeroDivisionError):
        await rig.chat(FIRST, SECOND, **{place: lambda *_: 1 / 0})


async def test_random_failures_never_repeat_a_model_or_go_unreported(rig, models):
    chance = random.Random(1)
    kinds = [error(500), error(429), error(413), empty(), "Noted.", tool_use_failed(), cut_arguments(), None]
    models.default = lambda _: chance.choice(kinds)
    for _ in range(25):
        before = len(models.calls)
        (result,) = await asyncio.gather(rig.save(), return_exceptions=True)
        asked = models.asked[before:]
        assert asked == sorted(asked, key=asked.index)
        assert isinstance(result, Exception) == (rig.outcomes[-1] != "ok")
    assert len(rig.attempts) == len(models.calls)


def test_loading_the_catalog_imports_nothing_heavy(tmp_path):
    script = "import catalog, pathlib, sys; catalog.Catalog.load({}, pathlib.Path()); print(*sys.modules)"

    modules = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split()

    assert "catalog" in modules and not {"litellm", "pydantic", "aiohttp"} & set(modules)
