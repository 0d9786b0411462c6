"""Steps that the memory tests share."""

import time

from memory import Fact, Message, Scope, facts, sessions
from tests.fakes.models import save_memory
from tests.harness import USER

CHAIN = ["gpt-oss-120b", "qwen3.8-27b", "gpt-oss-20b", "gpt-6-luna", "claude-haiku-5-5"]
FIRST, SECOND = CHAIN[:2]
NEW = "New session started."


def saves(models):
    return [call for call in models.calls if "save_memory" in call.tools]


def alerts(admin):
    """Each warning and each all-clear that the admin got, as its sign."""
    return "".join(text[0] for text in admin.texts if text.startswith(("⚠", "✅")))


def on_save(models, behaviour):
    """What every model does when asked to consolidate. Chat is answered as usual."""
    models.default = lambda call: behaviour if "save_memory" in call.tools else None


def transcript(call):
    return call.last.partition("<transcript>\n")[2].removesuffix("\n</transcript>")


def add_session(db, texts, chat_id=USER, at=None):
    """A sealed session, without the turns that would have made it."""
    at = at or time.time()
    session = sessions.current(db, Scope(chat_id=chat_id))
    said = [Message(role="user", speaker="An", speaker_id=chat_id, text=text, at=at) for text in texts]
    sessions.append(db, session, said, at)
    sessions.seal(db, session, payer=None)


async def queue(bot, *texts, **options):
    await bot.app.database.write(add_session, texts, **options)
    bot.app.memory.wake()


async def consolidate(bot, text, *answers, **options):
    """Has the first model give `answers` about a session of one message."""
    bot.models.script(FIRST, *answers)
    await queue(bot, text, **options)
    await bot.settled()


async def learn(bot, *texts, **options):
    await consolidate(bot, ". ".join(texts), save_memory("A talk.", texts), **options)


async def know(bot, texts, at):
    """Facts as models saved them, with no messages behind them."""
    new = [Fact(text=text, at=at, source="chat") for text in texts]
    await bot.app.database.write(facts.change, USER, "chat", add=new)
    await bot.settled()


async def prompt(bot, chat, text="hello"):
    """What the chat's model is sent for this message."""
    await chat.ask(text)
    return next(call for call in reversed(bot.models.calls) if "search_memory" in call.tools).text


async def press(chat, label, **options):
    """The text of the message that held the button, once the bot has changed it."""
    message = next(m for m in reversed(chat.messages) if any(label in name for name in m.buttons))
    before = message.text
    chat.press(label, message=message, **options)
    await chat.telegram.until(lambda: message.text != before, chat=chat.id)
    return message.text
