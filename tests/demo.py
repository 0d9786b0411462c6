"""`make demo`: the real bot between scripted servers, saving a conversation although four models fail."""

import asyncio
import tempfile
from pathlib import Path

from tests.fakes.models import FakeModels, cut_arguments, error, save_memory, say, tool_use_failed
from tests.fakes.telegram import FakeTelegram
from tests.harness import USER, Process

CONVERSATION = {
    "Hi! I'm An. I keep bees in Porto, and I'm allergic to sesame.": "Hello An! How many hives do you have?",
    "Three. Em gái tôi, Mai, sẽ đến thăm vào tháng Ba.": "Tuyệt! Mai sẽ được thử mật ong của bạn.",
}
SAVED = save_memory(
    "An described three beehives in Porto and a sesame allergy; An's sister Mai visits in March.",
    ["An keeps three beehives in Porto", "An is allergic to sesame", "Em gái của An tên là Mai"],
)
CHAIN = {
    "gpt-oss-120b": (tool_use_failed(), "HTTP 400 tool_use_failed"),
    "qwen3.8-27b": (say("Sure, I will remember that!"), "prose instead of the call"),
    "gpt-oss-20b": (cut_arguments(), "a call cut off in mid-fact"),
    "gpt-6-luna": (error(524), "HTTP 524"),
    "claude-haiku-5-5": (SAVED, "a complete save_memory call"),
}


async def demo(folder):
    print("This is the real bot, but Telegram and the models are scripted servers: no key is used.\n")
    async with FakeTelegram() as telegram, FakeModels() as models:
        models.script("claude-sonnet-5-5", *CONVERSATION.values())
        for model, (behaviour, _) in CHAIN.items():
            models.always(model, behaviour)
        bot, chat = Process(telegram, models, folder), telegram.private(USER, name="An")
        try:
            await bot.start()
            for text in (*CONVERSATION, "/new"):
                print(f"An:  {text}\nBot: {(await chat.ask(text, timeout=60)).text}", flush=True)
            print("\nThat is all An sees. Meanwhile the bot walks its chain, backing off 7 s on the 524:\n")
            await bot.settled(timeout=60)
        finally:
            await bot.kill()

        attempts = "SELECT model, outcome, count(*) FROM attempts WHERE purpose = 'memory' GROUP BY 1, 2"
        for model, outcome, tries in bot.sql(f"{attempts} ORDER BY min(at)"):
            verdict = "verified and saved" if outcome == "ok" else f"failed ({outcome}{f' ×{tries}' * (tries > 1)})"
            print(f"  {model:<22}{CHAIN[model.rpartition('/')[2]][1]:<30}{verdict}")
        for name in ("MEMORY.md", "HISTORY.md"):
            print(f"\n--- chats/{USER}/{name}\n{bot.file(USER, name).read_text('utf-8')}", end="")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(demo(Path(scratch)))
