"""Remembot under load: crowds, the most turns a second, and a soak.

python -m benchmarks.load crowd | outage | new | ceiling | archive | soak [--minutes N]
"""

import argparse
import asyncio
import itertools
import json
import re
import resource
import time
from statistics import median

import aiohttp
from aiohttp.test_utils import unused_port

from benchmarks import width
from benchmarks.rig import FIRST, p95, rig
from tests.fakes.models import error, hang, save_memory
from tests.harness import eventually

GROQ_PER_MINUTE = 30


async def warm(bot, **variables):
    await bot.launch(**variables)
    await bot.turn(bot.telegram.private(100))


def crowd_of(bot, size):
    return [bot.telegram.private(user) for user in range(1000, 1000 + size)]


async def crowd(_):
    """1,000 chats write at once, and get 200-word replies that take 2 s."""
    async with rig() as bot:
        await warm(bot)
        bot.models.words, bot.models.pause = 200, 0.01
        cpu = bot.cpu()
        times = await asyncio.gather(*map(bot.turn, crowd_of(bot, 1000)))
        whole = [pair[1] for pair in times if pair]
        print(f"Answered {len(whole)} of 1,000; median {median(whole):.1f} s, last {max(whole):.1f} s")
        print(f"CPU {bot.cpu() - cpu:.1f} ms a turn, memory {bot.megabytes():.0f} MB")
        print(f"Calls that Telegram refused: {len(bot.telegram.refusals)}")


async def outage(_):
    """The first model hangs, and 100 chats write at once."""
    async with rig() as bot:
        await warm(bot)
        bot.models.always(FIRST, hang())
        times = await asyncio.gather(*(bot.turn(chat, timeout=300) for chat in crowd_of(bot, 100)))
        whole = [pair[1] for pair in times if pair]
        print(f"Answered {len(whole)} of 100; first {min(whole):.1f} s, last {max(whole):.1f} s")


async def new(_):
    """500 chats send /new at once. Groq takes 0.3 s and keeps its free plan's rate; the next model takes 1 s."""
    async with rig() as bot:
        asked, busy = [], []

        async def groq(call):
            now = time.monotonic()
            asked.append((call.model, now))
            recent = [at for model, at in asked if model == call.model and at > now - 60]
            if len(recent) > GROQ_PER_MINUTE:
                return error(429, retry_after=round(recent[0] + 61 - now))
            busy.append(1 + sum(other.status is None for other in bot.models.calls[-20:] if other is not call))
            await asyncio.sleep(0.3)
            return save_memory()

        for model in ("gpt-oss-120b", "qwen3.8-27b", "gpt-oss-20b"):
            bot.models.always(model, groq)
        bot.models.always(FIRST, lambda call: asyncio.sleep(1) if "save_memory" in call.tools else None)
        await warm(bot, **bot.models.env("groq"))
        chats = crowd_of(bot, 500)
        await asyncio.gather(*map(bot.turn, chats))
        started = time.monotonic()
        answers = asyncio.gather(*(bot.command(chat, "/new") for chat in chats))
        during, after = [], []
        while bot.installation.sql("SELECT 1 FROM jobs") or not answers.done():
            await asyncio.sleep(1.2)
            (after if answers.done() else during).append((await bot.turn(bot.telegram.private(100)))[1])
        (saved,) = bot.installation.sql("SELECT count(*) FROM history")[0]
        print(f"Last of 500 answers to /new: {max(await answers):.1f} s")
        print(f"Another chat's slowest turn while those go out: {max(during):.2f} s")
        print(f"And while the jobs run: p95 {1000 * p95(after):.0f} ms")
        print(f"Saved {saved} in {time.monotonic() - started:.0f} s")
        refused = sum(call.status == 429 for call in bot.models.calls)
        print(f"Groq got {len(asked)} requests, {max(busy)} at once at most, and refused {refused}")


async def ceiling(_):
    """64 chats each write again as soon as they are answered, with Telegram's limits lifted."""
    async with rig(flood=0) as bot:
        await warm(bot, REMEMBOT_MESSAGES_PER_MINUTE=10**6)
        started, cpu = time.monotonic(), bot.cpu()

        async def talk(chat):
            return [await bot.turn(chat) for _ in range(40)]

        turns = [pair[1] for pairs in await asyncio.gather(*map(talk, crowd_of(bot, 64))) for pair in pairs]
        print(f"{len(turns) / (time.monotonic() - started):.0f} turns a second, p95 {p95(turns):.2f} s")
        print(f"CPU {1000 * (bot.cpu() - cpu) / len(turns):.1f} ms a turn")


async def tasks(port):
    async with aiohttp.request("GET", f"http://127.0.0.1:{port}/metrics") as response:
        return re.search(r"(?m)^remembot_tasks (\d+)", await response.text())[1]


async def soak(minutes):
    """50 chats at a time take a turn every 5 s, end with /new after ten, and give way to new chats."""
    async with rig() as bot:
        await warm(bot, REMEMBOT_HEALTH_PORT=(port := unused_port()))
        bot.models.words, bot.models.pause = 40, 0.01
        users, end, turns = itertools.count(1000), time.monotonic() + 60 * minutes, []

        async def talk(place):
            await asyncio.sleep(place / 10)
            while time.monotonic() < end:
                chat = bot.telegram.private(next(users))
                for _ in range(10):
                    turns.append((await asyncio.gather(bot.turn(chat), asyncio.sleep(5)))[0])
                await bot.command(chat, "/new")

        talking = asyncio.gather(*map(talk, range(50)))
        print("minute  turns  MB  tasks  threads  open files")
        for minute in range(1, minutes + 1):
            await asyncio.sleep(60)
            figures = (len(turns), round(bot.megabytes()), await tasks(port), *bot.handles())
            print(minute, *figures, sep="\t", flush=True)
            bot.models.calls.clear()
        await talking
        await eventually(lambda: not bot.installation.sql("SELECT 1 FROM jobs"))
        print(f"Lost {turns.count(None)} of {len(turns)}; Telegram refused {len(bot.telegram.refusals)} calls")


async def archive(_):
    """`remembot import` reads a Telegram export of 300 MB."""
    async with rig() as bot:
        path, count, texts = bot.installation.folder / "result.json", 0, width.texts()
        with path.open("w") as file:
            file.write('{"type": "personal_chat", "id": 5, "messages": [')
            while file.tell() < 300e6:
                file.write("," * bool(count) + json.dumps(width.exported(count, texts(25)), indent=4))
                count += 1
            file.write("]}")
        started = time.monotonic()
        _, said, _ = await bot.installation.cli("import", "--chat", 2, path)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
        print(f"{said.strip()} That took {time.monotonic() - started:.0f} s and {peak:.0f} MB of memory.")


if __name__ == "__main__":
    runs = {run.__name__: run for run in (crowd, outage, new, ceiling, soak, archive)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", choices=runs)
    parser.add_argument("--minutes", type=int, default=20)
    given = parser.parse_args()
    print(runs[given.run].__doc__)
    asyncio.run(runs[given.run](given.minutes))
