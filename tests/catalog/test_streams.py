"""Which replies stream, and how a silent model is left."""

import asyncio
from dataclasses import replace

import pytest

from catalog import CROWD
from tests.catalog.rig import FIRST, QUICK_CHAT, SECOND, failure_of
from tests.fakes.models import error, hang, say

QUICK_CROWD = replace(CROWD, silence_limit=1, lone_silence_limit=1)


async def test_silence_ends_a_stream_but_slowness_does_not(rig, models):
    models.script(FIRST, say("a b c d e f g h i j k l", pause=0.06), say("a b", pause=60))
    policy = replace(QUICK_CHAT, lone_silence_limit=0.6)

    await rig.chat(FIRST, policy=policy, on_text=len)
    await failure_of(rig.chat(FIRST, policy=policy, on_text=len))

    assert rig.outcomes == ["ok", "timeout"]


async def test_a_silent_model_is_left_sooner_when_there_is_another(rig, models):
    models.script(FIRST, hang())

    await rig.chat(FIRST, SECOND, policy=replace(QUICK_CHAT, silence_limit=0.6), on_text=len)

    assert rig.outcomes == ["timeout", "ok"]


async def test_a_stream_must_open_within_the_start_limit_and_may_then_think(rig, models):
    rig.set_up("anthropic", toml="[models.claude-opus-5-5]\nstart_limit = 1")
    models.script("claude-opus-5-5", say("Hm", pause=1.2), hang())

    await rig.chat("claude-opus-5-5", on_text=len)
    await failure_of(rig.chat("claude-opus-5-5", on_text=len))

    assert rig.outcomes == ["ok", "timeout"]


async def test_only_eight_replies_stream_at_once(rig, models):
    models.default = held = hang()
    walks = asyncio.gather(*(rig.chat(FIRST, on_text=len) for _ in range(11)))
    await models.until(lambda: len(models.calls) == 11)
    held.release()
    await walks
    await rig.chat(FIRST, on_text=len)

    assert sum(call.stream for call in models.calls[:11]) == 8 and models.calls[11].stream


async def test_a_long_stream_is_not_copied_for_every_word(rig, models):
    models.default, shown = " ".join(f"w{number}" for number in range(1500)), []

    await rig.chat(FIRST, on_text=shown.append)

    assert shown[-1] == models.default and sum(map(len, shown)) < 210 * len(models.default)


async def test_in_a_crowd_each_model_keeps_two_streams(rig, models):
    models.default = held = hang()
    walks = asyncio.gather(*(rig.chat(name, policy=CROWD, on_text=len) for name in [FIRST] * 4 + [SECOND] * 4))
    await models.until(lambda: len(models.calls) == 8)
    held.release()
    await walks

    assert sorted(call.is_for(FIRST) for call in models.calls if call.stream) == [False, False, True, True]


async def test_whole_replies_leave_a_model_that_the_streams_found_hanging(rig, models):
    models.always(FIRST, hang())

    answers = await asyncio.gather(*(rig.chat(FIRST, SECOND, policy=QUICK_CROWD, on_text=len) for _ in range(6)))

    assert {answer.entry.id for answer in answers} == {SECOND}
    assert rig.outcomes.count("timeout") == 6
    await models.until(lambda: all(call.abandoned for call in models.calls if call.is_for(FIRST)))


async def waiting_whole(rig, models, streamed, *route):
    """Two streams to the first model that behave as `streamed` says, and a whole reply held until both end."""
    held, behaviours = hang(), iter(streamed)
    models.always(FIRST, lambda call: next(behaviours) if call.stream else held)
    walks = [asyncio.create_task(rig.chat(FIRST, policy=QUICK_CROWD, on_text=len)) for _ in streamed]
    await models.until(lambda: len(models.calls) == len(streamed))
    whole = asyncio.create_task(rig.chat(*route, policy=QUICK_CROWD, on_text=len))
    await asyncio.gather(*walks, return_exceptions=True)
    held.release()
    return await whole


@pytest.mark.parametrize("other", [say("Quick."), say(" ".join(map(str, range(30))), pause=0.05)], ids=["done", "live"])
async def test_one_stalled_stream_does_not_condemn_a_model(rig, models, other):
    answer = await waiting_whole(rig, models, [hang(), other], FIRST, SECOND)

    assert answer.entry.id == FIRST and rig.outcomes.count("timeout") == 1


@pytest.mark.parametrize("route", [[FIRST], [SECOND, FIRST]], ids=["only", "last"])
async def test_a_whole_reply_waits_on_when_no_other_model_is_left(rig, models, route):
    models.always(SECOND, error(400))

    answer = await waiting_whole(rig, models, [hang(), hang()], *route)

    assert answer.entry.id == FIRST and rig.outcomes[-3:] == ["timeout", "timeout", "ok"]


async def test_a_model_named_twice_is_still_the_only_one(rig, models):
    models.script(FIRST, say("Hm", pause=0.2))

    await rig.chat(FIRST, FIRST, policy=replace(QUICK_CHAT, silence_limit=0.01), on_text=len)

    assert rig.outcomes == ["ok"]
