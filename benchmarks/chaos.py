"""Kills the real process again and again while Telegram and the models fail, then checks every message.

    python -m benchmarks.chaos [--seed N]

The seed fixes who says what, when the kills come and the run of faults. Which call meets which fault
depends on timing. Each message is one word, such as m3x17 for the 17th of chat 3. A model answers with
the words it was asked, in capitals, and summarises a session with the words of its transcript.
"""

import argparse
import asyncio
import random
import re
import tempfile
import time
from collections import Counter
from pathlib import Path

from bot.conversations import SET_ASIDE
from bot.telegram.sending import UNCONFIRMED
from bot.turn.turn import NO_MODEL
from tests.fakes.models import FakeModels, drop, empty, error, save_memory, say
from tests.fakes.telegram import FakeTelegram
from tests.harness import Process, eventually

FAULT_RATE = 0.2
QUICK_FAULTS = (429, 500, 502, "drop", "record-drop")
# Each silent call costs its chat half a minute.
ALL_FAULTS = (*QUICK_FAULTS * 4, "withhold", "hang")
WORD = re.compile(r"\bm(\d+)x\d+\b", re.IGNORECASE)
NOTICES = {NO_MODEL: "told that no model could answer", SET_ASIDE: "set aside", UNCONFIRMED: "unconfirmed"}
FAILURES = ("unanswered", "out of order", "in the wrong chat", "not in history once", "not stored once")


def words(text):
    return [found[0] for found in WORD.finditer(text)]


def model(call, faults):
    if faults.random() < FAULT_RATE:
        return faults.choice([error(500), error(429), error(524), drop(), empty()])
    if "save_memory" in call.tools:
        said = [word for word in words(call.last.partition("<transcript>")[2]) if word.islower()]
        return save_memory(f"The user said {' '.join(said)}.")
    asked = " ".join(words(call.last.rpartition("</recalled>")[2]))
    return say(f"You said {asked.upper()} and no more.", pause=0.01)


async def run(bot, *, seed, chats, messages, kills, faults=ALL_FAULTS, patience=900):
    """Returns counts of what became of the messages. Those named in `FAILURES` must be 0."""
    telegram, models = bot.telegram, bot.models
    plan, network, providers = (random.Random(f"{seed} {part}") for part in ("plan", "network", "providers"))
    telegram.chaos = lambda call: network.choice(faults) if network.random() < FAULT_RATE else None
    models.default = lambda call: model(call, providers)
    bot.variables |= {"REMEMBOT_ALLOWED_USERS": "*", "REMEMBOT_DAILY_BUDGET": 1000, "REMEMBOT_USER_DAILY_BUDGET": 1000}
    rooms = [
        telegram.private(100 + number) if number % 5 else telegram.group(-100 - number, admins=[100 + number])
        for number in range(chats)
    ]
    sent = [[] for _ in rooms]

    def speak():
        number = plan.randrange(chats)
        sent[number].append(word := f"m{number}x{len(sent[number])}")
        rooms[number].send(f"@{telegram.username} {word}" if rooms[number].id < 0 else word)
        if plan.random() < 0.1:
            rooms[number].send("/new")

    for life in range(kills + 1):
        share = len(range(life, messages, kills + 1))
        for _ in range(share // 4):
            speak()
        asked = len(models.calls)
        await bot.start()
        await models.until(lambda asked=asked: len(models.calls) > asked, patience)
        for _ in range(share - share // 4):
            speak()
            await asyncio.sleep(plan.random() * 0.1)
        if life < kills:
            await bot.kill()
    for room in rooms:
        room.send("/new")
    await eventually(lambda: not telegram.updates.pending, patience)
    await bot.settled(patience)

    counts = Counter(dict.fromkeys(("answered by a model", *NOTICES.values(), "duplicates", *FAILURES), 0))
    for number, (room, said) in enumerate(zip(rooms, sent, strict=True)):
        counts.update(outcomes(said, room.texts))
        history = " ".join(bot.entries(room.id)) if bot.file(room.id, "HISTORY.md").exists() else ""
        rows = bot.sql("SELECT text FROM messages WHERE chat_id = ? AND role = 'user'", room.id)
        aside = str(bot.sql("SELECT content FROM inbox WHERE chat_id = ?", room.id))
        for name, text in (("not in history once", history), ("not stored once", str(rows))):
            found = Counter(words(f"{text} {aside}"))
            counts[name] += sum(found[word] != 1 for word in said)
        seen = " ".join([*room.texts, *(draft.text for draft in room.drafts), history, str(rows)])
        counts["in the wrong chat"] += sum(owner != str(number) for owner in WORD.findall(seen))
    counts["in the wrong chat"] += sum(len(set(WORD.findall(call.text))) > 1 for call in models.calls)
    counts["Telegram calls"], counts["model calls"] = len(telegram.calls), len(models.calls)
    counts["Telegram faults"] = sum(call.fault is not None for call in telegram.calls)
    return counts


def outcomes(said, texts):
    """One outcome a message. A notice stands for those between the replies before and after it."""
    answered, notice, place = set(), None, 0
    for text in texts:
        notice = NOTICES.get(text, notice)
        whole = words(text.lower()) if "and no more." in text else []
        if answered.intersection(whole):
            yield "duplicates"
        for word in [word for word in whole if word in said and word not in answered]:
            answered.add(word)
            if (index := said.index(word)) < place:
                yield "out of order"
                continue
            yield from [notice or "unanswered"] * (index - place)
            yield "answered by a model"
            notice, place = None, index + 1
    yield from [notice or "unanswered"] * (len(said) - place)


async def main(seed):
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        async with FakeTelegram() as telegram, FakeModels() as models:
            bot = Process(telegram, models, Path(folder))
            try:
                counts = await run(bot, seed=seed, chats=50, messages=2000, kills=20)
            finally:
                await bot.kill()
    for name, count in counts.items():
        print(f"{name:32}{count:6}")
    print(f"{'seconds':32}{time.monotonic() - started:6.0f}")
    return any(counts[name] for name in FAILURES)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=1)
    raise SystemExit(asyncio.run(main(parser.parse_args().seed)))
