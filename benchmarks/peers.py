"""Remembot, with default settings, beside any peers in one run.

    python -m benchmarks.peers [--peer NAME=COMMAND]... [--hang-limit SECONDS]

A peer's command runs in the foreground, and gets TG_URL, LLM_URL (OpenAI-compatible), BOT_TOKEN, DATA_DIR,
MODEL and FALLBACK_MODEL in its environment.
"""

import argparse
import asyncio
import json
import time
from contextlib import AsyncExitStack
from statistics import median

from tabulate import tabulate

from benchmarks.rig import FIRST, p95, rig
from tests.fakes.models import error, hang

ROUNDS = 15
SPACING = 1.2
"""Telegram allows a chat about one message a second."""


async def measure(bot, command):
    found, telegram, models = {}, bot.telegram, bot.models
    chat = telegram.private(100)
    found["Start to first poll, s"] = await bot.launch(command)
    await bot.turn(chat, "hi")
    found["Start to first model answer, s"] = time.monotonic() - bot.started_at
    first = max(models.calls, key=lambda call: call.tokens)
    found["Request for a one-line message, characters"] = len(json.dumps(first.body, ensure_ascii=False))
    found["Request for a one-line message, tokens"] = first.tokens
    await asyncio.sleep(3)
    found["Memory after one turn, MB"] = bot.megabytes()

    async def spaced(step, rounds):
        return [(await asyncio.sleep(SPACING), await step())[1] for _ in range(rounds)]

    async def new_session():
        await bot.turn(chat)
        await asyncio.sleep(SPACING)
        return await bot.command(chat, "/new")

    turns = await spaced(lambda: bot.turn(chat), ROUNDS)
    found["Whole turn, instant model, ms"] = 1000 * median(whole for _, whole in turns)
    found["Answer to /new, ms"] = 1000 * median(await spaced(new_session, ROUNDS // 2))
    models.words, models.pause = 200, 0.01
    turns = await spaced(lambda: bot.turn(chat), ROUNDS // 2)
    found["First visible word, ms"] = 1000 * median(word for word, _ in turns)

    return found | await burst(bot, "100 chats at once")


async def burst(bot, name):
    bot.models.words, bot.models.pause = 200, 0.01
    await asyncio.sleep(3)
    cpu = bot.cpu()
    turns = await asyncio.gather(*(bot.turn(bot.telegram.private(user)) for user in range(200, 300)))
    bot.models.words, bot.models.pause = 12, 0
    return {
        f"{name}: p95, s": p95([times[1] for times in turns if times]),
        f"{name}: lost": turns.count(None),
        f"{name}: CPU per turn, ms": 1000 * (bot.cpu() - cpu) / len(turns),
    }


async def unlimited():
    """Remembot on the peers' terms, with no limit on sending."""
    async with rig(flood=0) as bot:
        await bot.launch()
        await bot.turn(bot.telegram.private(100))
        return await burst(bot, "Remembot's 100 chats with REMEMBOT_SEND_RATE=0")


async def fail_over(bot, command, behaviour, limit):
    """In a fresh process, which has not yet learnt to avoid the first model."""
    await bot.end()
    bot.models.always(FIRST, None)
    await bot.launch(command)
    chat = bot.telegram.private(100)
    await bot.turn(chat)
    await asyncio.sleep(3)
    bot.models.always(FIRST, behaviour)
    return asyncio.create_task(bot.turn(chat, timeout=limit))


async def main(commands, hang_limit):
    table, hanging = {}, {}
    async with AsyncExitStack() as stack:
        # Only Remembot is held to Telegram's flood limits, so that guesses about them cannot hurt a peer.
        bots = {name: await stack.enter_async_context(rig(flood=int(not commands[name]))) for name in commands}
        for name, bot in bots.items():
            table[name] = await measure(bot, commands[name])
            times = await (await fail_over(bot, commands[name], error(500), 120))
            table[name]["First model returns 500, s"] = times[1] if times else "no answer"
            await bot.end()
        for name, bot in bots.items():  # These only wait, so they may overlap.
            hanging[name] = await fail_over(bot, commands[name], hang(), hang_limit)
        for name, waiting in hanging.items():
            times = await waiting
            table[name]["First model hangs, s"] = times[1] if times else f"over {hang_limit}"

    def row(work):
        ours, *peers = (found[work] for found in table.values())
        best = min((figure for figure in peers if not isinstance(figure, str)), default=0)
        figures = [figure if isinstance(figure, str | int) else f"{figure:.1f}" for figure in (ours, *peers)]
        return [work, *figures, f"{best / ours:.1f}×" if best and ours and not isinstance(ours, str) else ""]

    rows = map(row, table["Remembot"])
    print(tabulate(rows, ["", *table, "Best peer ÷ Remembot"], "github", disable_numparse=True))
    for work, figure in (await unlimited()).items():
        print(f"{work} {figure:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=COMMAND")
    parser.add_argument("--hang-limit", type=int, default=420, metavar="SECONDS")
    given = parser.parse_args()
    asyncio.run(main({"Remembot": None} | dict(peer.split("=", 1) for peer in given.peer), given.hang_limit))
