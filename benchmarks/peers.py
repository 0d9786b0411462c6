"""Remembot, with default settings, beside any peers in one run.

    python -m benchmarks.peers [--peer NAME=COMMAND]... [--rounds N] [--hang-limit SECONDS]

A peer's command runs in the foreground, and gets TG_URL, LLM_URL (OpenAI-compatible), BOT_TOKEN, DATA_DIR,
MODEL and FALLBACK_MODEL in its environment.
"""

import argparse
import asyncio
import itertools
import json
import math
import time
from collections import defaultdict
from contextlib import AsyncExitStack
from statistics import median

from tabulate import tabulate

from benchmarks.rig import FIRST, p95, rig
from tests.fakes.models import error, hang

LIFTED = "REMEMBOT_SEND_RATE=0"
TURNS = 15
SPACING = 1.2
"""Telegram allows a chat about one message a second."""


async def start_and_bursts(command, flood):
    """One round, in a fresh process."""
    async with rig(flood) as bot:
        found = {"Start to first poll, s": await bot.launch(command)}
        await bot.turn(bot.telegram.private(100), "hi")
        found["Start to first model answer, s"] = time.monotonic() - bot.started_at
        first = max(bot.models.calls, key=lambda call: call.tokens)
        found["Request for a one-line message, characters"] = len(json.dumps(first.body, ensure_ascii=False))
        found["Request for a one-line message, tokens"] = first.tokens
        await asyncio.sleep(3)
        found["Memory after one turn, MB"] = bot.megabytes()
        found |= await burst(bot, "100 chats at once", range(200, 300))
        return found | await burst(bot, "100 chats within 1 s", range(300, 400), gap=0.01)


async def burst(bot, name, users, gap=0):
    async def turn(place, user):
        await asyncio.sleep(place * gap)
        return await bot.turn(bot.telegram.private(user))

    bot.models.words, bot.models.pause = 200, 0.01
    await asyncio.sleep(3)
    cpu = bot.cpu()
    turns = await asyncio.gather(*itertools.starmap(turn, enumerate(users)))
    return {
        f"{name}: p95, s": p95([times[1] for times in turns if times]),
        f"{name}: lost": turns.count(None),
        f"{name}: CPU per turn, ms": 1000 * (bot.cpu() - cpu) / len(turns),
    }


async def single_turns(bot, command):
    found, chat, models = {}, bot.telegram.private(100), bot.models
    await bot.launch(command)
    await bot.turn(chat)

    async def spaced(step, count):
        return [(await asyncio.sleep(SPACING), await step())[1] for _ in range(count)]

    async def new_session():
        await bot.turn(chat)
        await asyncio.sleep(SPACING)
        return await bot.command(chat, "/new")

    turns = await spaced(lambda: bot.turn(chat), TURNS)
    found["Whole turn, instant model, ms"] = 1000 * median(whole for _, whole in turns)
    found["Answer to /new, ms"] = 1000 * median(await spaced(new_session, TURNS // 2))
    models.words, models.pause = 200, 0.01
    turns = await spaced(lambda: bot.turn(chat), TURNS // 2)
    found["First visible word, ms"] = 1000 * median(word for word, _ in turns)
    models.words, models.pause = 12, 0
    return found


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


async def main(commands, rounds, hang_limit):
    # Only Remembot is held to Telegram's flood limits, so that guesses about them cannot hurt a peer.
    floods = {name: int(not command) for name, command in commands.items()}
    samples = {name: defaultdict(list) for name in (*commands, LIFTED)}
    for _ in range(rounds):  # In turns, so that a slow spell of the machine meets them all.
        for name, found in samples.items():
            for work, figure in (await start_and_bursts(commands.get(name), floods.get(name, 0))).items():
                found[work].append(figure)
    async with AsyncExitStack() as stack:
        bots, hanging = {name: await stack.enter_async_context(rig(floods[name])) for name in commands}, {}
        for name, bot in bots.items():
            samples[name] |= {work: [figure] for work, figure in (await single_turns(bot, commands[name])).items()}
            times = await (await fail_over(bot, commands[name], error(500), 120))
            samples[name]["First model returns 500, s"] = [times[1] if times else math.inf]
            await bot.end()
        for name, bot in bots.items():  # These only wait, so they may overlap.
            hanging[name] = await fail_over(bot, commands[name], hang(), hang_limit)
        for name, waiting in hanging.items():
            times = await waiting
            samples[name]["First model hangs, s"] = [times[1] if times else math.inf]
    report(samples)


def report(samples):
    """Medians, with the lowest and highest of the rounds. "inf" means no answer within the limit."""
    lifted = samples.pop(LIFTED)
    ours, *peers = samples.values()

    def spread(figures, unit=""):
        extremes = f" ({min(figures):.1f}–{max(figures):.1f})" * (min(figures) != max(figures))
        return f"{median(figures):.1f}{unit}{extremes}"

    def row(label, work, own):
        ratios = [
            min(theirs) / mine for mine, *theirs in zip(own, *(p[work] for p in peers), strict=True) if mine and theirs
        ]
        return [label, spread(own), *(spread(peer[work]) for peer in peers), spread(ratios, "×") if ratios else ""]

    rows = [row(work, work, figures) for work, figures in ours.items()]
    rows += [row(f"{work} ({LIFTED})", work, figures) for work, figures in lifted.items() if "p95" in work]
    print(tabulate(rows, ["", *samples, "Best peer ÷ Remembot"], "github", disable_numparse=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=COMMAND")
    parser.add_argument("--rounds", type=int, default=5, help="of the start and the bursts")
    parser.add_argument("--hang-limit", type=int, default=420, metavar="SECONDS")
    given = parser.parse_args()
    asyncio.run(
        main({"Remembot": None} | dict(peer.split("=", 1) for peer in given.peer), given.rounds, given.hang_limit)
    )
