import time

import pytest

from memory import jobs
from tests.fakes.models import call_tool, cut_arguments, error, hang, say
from tests.harness import USER
from tests.memory.steps import FIRST, consolidate, know, press

SAID_AT = 1_767_268_800  # 2026-01-01
KNOWN = [
    "An is allergic to sesame",
    "An is allergic to peanuts",
    "An's flight is on 2026-02-01",
    "An was born on 1990-05-17",
    "An retires on 2090-01-01",
    "An does not eat pork",
    "An对花生过敏",
    "An对芝麻过敏",
]


def tidied(*merges, passed=()):
    merges = [{"text": text, "replaces": replaces} for text, replaces in merges]
    return call_tool("tidy_memory", merges=merges, passed=[*passed])


async def start(bot, answer):
    bot.models.default = answer
    await know(bot, KNOWN, SAID_AT)
    await bot.app.database.write(jobs.queue_tidy_up, USER, None)


async def test_tidy_up_merges_and_retires_and_can_be_undone(bot, chat):
    merges = [("An is allergic to sesame and peanuts", [1, 2]), ("An对花生和芝麻过敏", [7, 8])]
    await start(bot, tidied(*merges, passed=[3]))
    await bot.settled()
    assert bot.facts() == KNOWN[3:6] + [text for text, _ in merges]

    await chat.ask("/memory")
    await press(chat, "Undo")

    assert sorted(bot.facts()) == sorted(KNOWN)


async def test_what_happened_on_the_day_that_it_was_told_does_not_pass(bot, models):
    models.default = tidied(passed=[1, 2])
    await know(bot, ["Mai was born on 2026-01-01", "An's flight is on 2026-01-02"], SAID_AT)

    await bot.app.database.write(jobs.queue_tidy_up, USER, None)
    await bot.settled()

    assert bot.facts() == ["Mai was born on 2026-01-01"]


async def test_undone_tidy_up_is_not_repeated_at_the_next_save(bot, chat, models):
    models.default = lambda call: tidied(passed=range(1, 99)) if "tidy_memory" in call.tools else None
    await know(bot, [f"Lesson {number} is on 2026-02-01" for number in range(80)], SAID_AT)
    await consolidate(bot, "hi")
    assert bot.facts() == []

    await chat.ask("/memory")
    await press(chat, "Undo")
    await consolidate(bot, "hi again")

    assert len(bot.facts()) == 80


@pytest.mark.parametrize(
    "answer",
    [
        tidied(
            ("An is allergic to sesame", [1, 2]),
            ("An对花生过敏", [7, 8]),
            ("An is allergic to sesame, does eat pork", [1, 6]),
            ("An is allergic to sesame, peanuts and 2 more", [1, 2]),
            ("An is allergic to sesame, peanuts, egg, cod, soy", [1, 2]),
            (None, [1, 2]),
            passed=[1, 4, 5, 99],
        ),
        call_tool("tidy_memory", merges="all of them", passed=[3]),
        cut_arguments("tidy_memory"),
        say("Done!"),
        error(503),
    ],
    ids=["lossy", "misshapen", "cut", "prose", "outage"],
)
async def test_bad_tidy_up_changes_nothing(bot, models, answer):
    await start(bot, answer)
    await bot.settled()

    assert models.calls
    assert bot.facts() == KNOWN


async def test_tidy_up_gives_way_to_an_erasure_made_meanwhile(bot, models):
    held = hang(tidied(("An is allergic to sesame and peanuts", [1, 2])))
    await start(bot, held)
    await held.reached.wait()

    await bot.app.memory.forget(USER, "peanuts")
    held.release()
    await bot.settled()

    assert bot.facts() == KNOWN[:1] + KNOWN[2:]


async def test_what_people_wrote_is_not_offered_for_tidying(bot, chat, models):
    await chat.ask("/remember My locker is 318")
    await know(bot, ["An likes tea"], time.time())
    await start(bot, tidied())
    await bot.settled()

    assert "likes tea" in models.calls_to(FIRST)[0].last
    assert "locker" not in models.calls_to(FIRST)[0].last
