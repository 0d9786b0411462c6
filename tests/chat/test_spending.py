import re

import pytest

from tests.chat.steps import SONNET, new_session, spend, stored
from tests.fakes.models import USUAL_TEXT
from tests.harness import OTHER, USER, eventually


def figures(text, line):
    tokens, dollars = re.search(rf"{line}: ([\d,]+) tokens, \$([\d.]+)", text).groups()
    return int(tokens.replace(",", "")), float(dollars)


async def test_usage_keeps_chat_and_memory_apart_and_counts_failed_attempts(bot, chat, admin, models):
    models.script(SONNET, "<think>Only thoughts")
    await chat.ask("hi")
    await new_session(bot, chat)
    failed, answered, saved = models.calls

    text = (await chat.ask("/usage")).text

    tokens, dollars = figures(text, "Today, chat")
    assert tokens == pytest.approx(failed.tokens + answered.tokens, abs=30)
    assert dollars == pytest.approx((failed.tokens * 2 + answered.tokens * 3) / 1e6, abs=0.0003)
    assert figures(text, "This month, memory")[0] == pytest.approx(saved.tokens, abs=50)
    assert "Your budget is $1.00 a day" in text
    assert "Everyone" not in text

    own, _, everyone = (await admin.ask("/usage")).text.partition("Everyone")
    assert figures(own, "Today, chat") == (0, 0)
    assert figures(everyone, "Today, chat") == (tokens, dollars)
    assert f"• An ({USER})" in everyone


async def test_a_users_budget_refuses_with_the_reset_time_in_their_zone(unstarted, chat, models, telegram):
    bot = await unstarted.start(REMEMBOT_USER_DAILY_BUDGET="0.0001")
    await chat.ask("/timezone Hanoi")
    await chat.ask("hi")
    await bot.settled()
    await bot.restart()

    refusal = (await chat.ask("I keep bees")).text

    assert re.match(r"You have used your daily budget of \$0.0001. It resets on \w+ at 07:00", refusal)
    assert len(models.calls) == 1
    assert stored(bot)[-1] == ("user", "I keep bees")
    assert (await telegram.private(OTHER).ask("hi")).text == USUAL_TEXT
    bot.sql("UPDATE spending SET day = date(day, '-1 day')")
    assert (await chat.ask("/retry")).text == USUAL_TEXT
    assert models.calls[-1].last.endswith("I keep bees")


async def test_the_whole_bots_budget_stops_everyone_but_admins(unstarted, chat, admin):
    bot = await unstarted.start(REMEMBOT_USER_DAILY_BUDGET="inf")
    assert "Your budget is unlimited." in (await chat.ask("/usage")).text
    spend(bot, 10, OTHER)
    assert "This bot has used its daily budget" in (await chat.ask("hi")).text
    assert (await admin.ask("hi")).text == USUAL_TEXT


async def test_consolidation_waits_for_the_budget_and_is_never_dropped(bot, chat, models):
    await chat.ask("I keep bees")
    spend(bot, 1)
    assert (await chat.ask("/new")).text == "New session started."
    await eventually(lambda: bot.sql("SELECT 1 FROM jobs WHERE due_at"))
    assert len(models.calls) == 1

    spend(bot, 0)
    await bot.restart()
    await bot.settled()
    assert "I keep bees" in models.calls[-1].text
    assert len(bot.entries()) == 1
