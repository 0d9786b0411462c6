"""Many sessions in a row, through real litellm and SQLite."""

import random
import re
import time
from collections import Counter
from dataclasses import replace

import pytest

from catalog import MEMORY, estimate_tokens
from memory import facts
from tests.fakes import models as fake
from tests.harness import USER
from tests.memory.steps import add_session, on_save, prompt, saves, transcript

FAILURES = [
    fake.tool_use_failed(),
    fake.say("Noted."),
    fake.empty(),
    fake.cut_arguments(),
    fake.cut_arguments(admitted=False),
    fake.save_memory(""),
    fake.drop(),
    fake.error(429, retry_after=0.001),
    fake.error(500),
    fake.error(524),
]


@pytest.mark.parametrize("failing", [0.15, 0.6])
async def test_thousand_consolidations_lose_none_and_store_none_twice(unstarted, models, failing):
    chats, tries = range(100, 120), Counter()

    def model(call):
        (name,) = re.findall(r"session-\d+", transcript(call))
        tries[name] += 1
        chance = random.Random(f"{name} {tries[name]}")
        if chance.random() < failing:
            return chance.choice(FAILURES)
        return fake.save_memory(name, [name])

    def fill(db):
        for number in range(1000):
            add_session(db, [f"session-{number}"], chats[number % len(chats)])

    on_save(models, model)
    bot = await unstarted.start({"policy": replace(MEMORY, pauses=(0.001,), rest=0.01), "first_pause": 0.005})
    await bot.app.database.write(fill)
    await bot.settled(140)

    for place, chat_id in enumerate(chats):
        expected = [f"session-{number}" for number in range(place, 1000, len(chats))]
        assert bot.entries(chat_id) == bot.facts(chat_id) == expected
    assert bot.sql("SELECT state, count(*) FROM messages GROUP BY state") == [("archived", 1000)]
    assert len(saves(models)) == pytest.approx(1000 / (1 - failing), rel=0.1)


async def test_facts_stay_clean_within_budget_and_findable_over_500_sessions(bot, chat, models):
    wordings = ["An likes hiking", "An really likes hiking", "An likes hiking a lot", "Hiking, An likes"]
    start = time.time() - 600 * 86400

    def model(call):
        if "tidy_memory" in call.tools:
            listed = re.findall(r"(\d+)\. \[.*?\] (.*)", call.last)
            repeats = [int(number) for number, text in listed if "hiking" in text.lower()]
            everything = [int(number) for number, _ in listed]
            merges = [
                {"text": "An really likes hiking a lot", "replaces": repeats},
                {"text": "An has a life", "replaces": everything},
            ]
            return fake.call_tool("tidy_memory", merges=merges, passed=everything)
        if "save_memory" in call.tools:
            return fake.save_memory("A talk.", transcript(call).partition(": ")[2].split("; "))
        return None

    def fill(db, numbers):
        for number in numbers:
            day = time.strftime("%Y-%m-%d", time.gmtime(start + (number + 2) * 86400))
            detail = f"An has a haircut on {day}" if number % 2 else f"An bought stamp number {number}"
            add_session(db, [f"{wordings[number % 4]}; {detail}"], at=start + number * 86400)

    models.default = model
    await chat.ask("/remember An's blood group is AB")
    await bot.app.database.write(add_session, ["An is allergic to sesame"], at=start)
    for first in range(1, 500, 25):
        await bot.app.database.write(fill, range(first, first + 25))
        await bot.settled(60)
        shown = await bot.app.database.read(facts.for_prompt, USER)
        assert sum(fact.tokens for fact in shown) <= facts.PROMPT_TOKENS

    known = bot.facts()
    assert sum("stamp" in text for text in known) == 250
    assert sum("haircut" in text for text in known) < 25
    assert [text for text in known if "hiking" in text.lower()] == ["An really likes hiking a lot"]
    sent = await prompt(bot, chat, "am I allergic to anything?")
    listed = re.search(r"<facts>\n(.*?)</facts>", sent, re.DOTALL)[1]
    assert estimate_tokens(listed) <= facts.PROMPT_TOKENS
    assert "blood group is AB" in listed
    assert "allergic to sesame" in sent
