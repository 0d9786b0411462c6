"""Every chat command and subcommand, on a new database and on one with 10,000 chats and 2 million messages.

    python -m benchmarks.width FOLDER

The large database is made in FOLDER the first time, which takes some minutes and 2.3 GB.
"""

import argparse
import asyncio
import itertools
import json
import random
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from tabulate import tabulate

from benchmarks.rig import rig
from memory import Fact, Message, chats, connect, facts, history, messages, transaction
from tests.harness import ADMIN, eventually

CHATS, MESSAGES_EACH = 10_000, 200
COMMANDS = (
    *("/start", "/help", "/model", "/model reset", "/stop", "/retry", "/memory", "/remember I keep bees"),
    *("/search bees", "/history", "/reminders", "/timezone Hanoi", "/persona Be brief", "/usage", "/users"),
    *("/status", "/export", "/incognito", "/new"),
)


def texts():
    """A function from a number of words to a text, of made-up words as unevenly common as real ones."""
    rng = random.Random(1)
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    words = ["".join(rng.choices(syllables, k=rng.randint(2, 4))) for _ in range(30_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))

    return lambda length: " ".join(rng.choices(words, cum_weights=weights, k=length))


def fill(folder):
    text = texts()
    with closing(connect(folder)) as db:
        for chat_id in range(1, CHATS + 1):
            times = [time.time() - 3600 * hours for hours in range(MESSAGES_EACH, 0, -1)]
            said = [
                Message(role=role, speaker=role.title(), text=text(length), at=at)
                for at, (role, length) in zip(times, itertools.cycle([("user", 10), ("assistant", 30)]))
            ]
            with transaction(db):
                chats.set_option(db, chat_id, "title", f"User {chat_id}")
                messages.store(db, chat_id, said, session_id=None)
                facts.change(db, chat_id, "chat", add=[Fact(text=text(7), at=at, source="chat") for at in times[::20]])
                for at in times[::20]:
                    history.append(db, chat_id, text(30), at)
        db.execute("UPDATE chats SET files_stale = 0")


async def pressing(bot, chat, command, label, confirmation):
    await chat.ask(command)
    started = time.monotonic()
    chat.press(label)
    await bot.telegram.until(lambda: confirmation in chat.texts[-1], 600, chat=chat.id)
    return time.monotonic() - started


async def measure(data):
    found = {}
    async with rig(flood=0, data=data) as bot:
        chat, other = bot.telegram.private(ADMIN), bot.telegram.private(2)
        found["Start to first poll"] = await bot.launch()
        await bot.command(chat, "/help")
        found["Start to first answer to a command"] = time.monotonic() - bot.started_at
        await bot.turn(chat)
        found["A turn"] = median([(await bot.turn(chat))[1] for _ in range(15)])
        for command in COMMANDS:
            await asyncio.sleep(0.2)
            found[command.split()[0] + " reset" * ("reset" in command)] = await bot.command(chat, command)
            await bot.installation.settled(600)
        # Ending incognito mode has started a scrub of its own.
        await eventually(lambda: not bot.installation.sql("SELECT 1 FROM state WHERE name = 'scrub_needed'"), 600)
        await bot.turn(other, "My secret is a quokka")
        found["/forget"] = await bot.command(other, "/forget quokka")
        erasing = asyncio.create_task(pressing(bot, other, "/forget quokka", "Erase", "Erased"))
        beside = []
        while not erasing.done():
            beside.append((await bot.turn(chat, timeout=600))[1])
            await asyncio.sleep(0.1)
        found["/forget, Erase"], found["Another chat's slowest turn meanwhile"] = await erasing, max(beside)
        found["/wipe, Erase"] = await pressing(bot, other, "/wipe", "Erase", "is erased")

        with tempfile.TemporaryDirectory() as scratch:
            export = {
                "type": "personal_chat",
                "id": 5,
                "messages": [exported(n, f"Hive {n} is doing well this year") for n in range(1000)],
            }
            Path(scratch, "result.json").write_text(json.dumps(export))
            for arguments, variables in (
                *((words.split(), {}) for words in ("--help", "status", "models", "doctor", "history")),
                (["history", "--chat", ADMIN], {}),
                (["search", "--chat", ADMIN, "bees"], {}),
                (["export", "--chat", ADMIN, f"{scratch}/export.zip"], {}),
                (["import", "--chat", 2, f"{scratch}/result.json"], {}),
                (["backup", f"{scratch}/backup"], {}),
                (["restore", f"{scratch}/backup"], {"REMEMBOT_DATA_DIR": f"{scratch}/restored"}),
            ):
                started = time.monotonic()
                status, _, error = await bot.installation.cli(*arguments, **variables)
                assert status == 0, error
                found[f"remembot {arguments[0]}" + " --chat" * ("--chat" in arguments)] = time.monotonic() - started
    return found


def exported(number, text):
    sent = {"date_unixtime": str(int(time.time()) + number), "from": "An", "from_id": "user2"}
    return {"id": number, "type": "message", "text": text, "text_entities": [{"type": "plain", "text": text}], **sent}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder.resolve()
    if not folder.exists():
        fill(folder)
    small, large = asyncio.run(measure(None)), asyncio.run(measure(folder))
    rows = [(name, 1000 * small[name], 1000 * large[name]) for name in small]
    size = (folder / "remembot.db").stat().st_size / 1e9
    print(tabulate(rows, ["Milliseconds", "New", f"Large ({size:.1f} GB)"], "github", floatfmt=",.0f"))
