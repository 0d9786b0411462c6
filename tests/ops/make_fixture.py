"""Fills a database through the real bot, and writes it as the fixture of the current format version.

Run `python -m tests.ops.make_fixture` after adding a migration. Older versions' fixtures never change.
"""

import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.fakes.models import FakeModels, call_tool, hang, save_memory
from tests.fakes.telegram import FakeTelegram
from tests.harness import ADMIN, OTHER, USER, InProcess, eventually

FIXTURES = Path(__file__).parent / "fixtures"
GUEST = 9


async def fill(bot):
    telegram, models = bot.telegram, bot.models
    chat, admin, other = telegram.private(USER, "An"), telegram.private(ADMIN, "Ada"), telegram.private(OTHER)

    async def session(text, result):
        await chat.ask(text)
        models.script("gpt-oss-120b", result)
        await chat.ask("/new")
        await bot.settled()

    await session("I live in Porto and keep bees", save_memory("Bees in Porto.", ["An lives in Porto."]))
    await session("Tôi đã chuyển đến Đà Nẵng", save_memory("An moved.", ["An sống ở Đà Nẵng."], [1]))
    await chat.ask("/remember My locker is number 318")
    models.script(
        "claude-sonnet-5-5",
        call_tool("set_reminder", text="Feed the bees", when="2099-05-01T09:00", repeat="FREQ=WEEKLY"),
    )
    await chat.ask("Remind me to feed the bees every week")
    await telegram.private(GUEST, "Gus").ask("May I come in?")
    await admin.ask(f"/users allow {GUEST}")
    await bot.settled()

    models.default = lambda _: hang()
    await chat.ask("/new")
    other.send("Is the ferry on time?")
    telegram.fail("sendMessage", "hang", times=None, chat=ADMIN)
    admin.send("/help")
    await eventually(lambda: bot.sql("SELECT chat_id FROM outbox") == [(ADMIN,)])
    await eventually(lambda: bot.sql("SELECT chat_id FROM inbox") == [(OTHER,)])


async def main():
    with TemporaryDirectory() as folder:
        async with FakeTelegram(flood=0) as telegram, FakeModels() as models:
            bot = await InProcess(telegram, models, Path(folder)).start()
            await fill(bot)
            await bot.stop()
        with closing(sqlite3.connect(bot.data / "remembot.db")) as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            lines = [*db.iterdump(), f"PRAGMA user_version = {version};", ""]
    FIXTURES.mkdir(exist_ok=True)
    (path := FIXTURES / f"format-{version}.sql").write_bytes("\n".join(lines).encode())
    print(f"Wrote {path}")


if __name__ == "__main__":
    asyncio.run(main())
