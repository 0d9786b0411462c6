"""What a model too small for the job really sends, and a slow one."""

import time
from dataclasses import replace

import pytest

from catalog import MEMORY
from tests.fakes.models import ENDPOINT_MODEL, save_memory
from tests.memory.steps import consolidate, know, queue

FOUR = ["Keeps bees", "Lives in Porto", "Is allergic to sesame", "Has a sister, Mai"]


@pytest.mark.parametrize("obsolete", [[1, 2, 3, 4], [3, 4, 5, 6, 7]])
async def test_counting_through_the_facts_retires_none(bot, obsolete):
    await know(bot, FOUR, at=time.time() - 60)
    await consolidate(bot, "Nice weather", save_memory("The weather.", [], obsolete))
    assert bot.facts() == FOUR


async def test_what_a_person_saved_goes_only_when_its_subject_came_up(bot, chat):
    await chat.ask("/remember " + "\n".join(FOUR))
    await consolidate(bot, "We moved to Graz", save_memory("A move.", ["Lives in Graz"], [2, 3]))
    assert bot.facts() == ["Keeps bees", "Is allergic to sesame", "Has a sister, Mai", "Lives in Graz"]


@pytest.mark.parametrize("junk", ["1", "2027-01-02 13:49"])
async def test_an_entry_without_words_does_not_truncate_the_session(bot, junk):
    await consolidate(bot, "I keep bees", save_memory(junk))
    assert bot.entries() == ["Talked about a few things."]


async def test_a_lone_slow_model_gets_longer_until_it_saves(unstarted, models):
    unstarted.use("endpoint")
    bot = await unstarted.start({"policy": replace(MEMORY, time_limit=0.2)})
    slow = replace(save_memory("Slowly."), text="one two three", pause=0.2)
    models.always(ENDPOINT_MODEL, slow)
    await queue(bot, "I keep bees")
    await bot.settled()
    assert bot.entries() == ["Slowly."]
    assert bot.sql("SELECT outcome FROM attempts LIMIT 2") == [("timeout",)] * 2
