"""What the chat tests do again and again."""

from datetime import UTC, datetime, timedelta

from tests.fakes.models import call_tool
from tests.harness import USER

SONNET = "claude-sonnet-5-5"


def turns(models):
    """The requests of turns, without those of memory, speech and embeddings."""
    return [call for call in models.calls if "search_memory" in call.tools]


def stored(bot, chat_id=USER):
    return bot.sql("SELECT role, text FROM messages WHERE chat_id = ? ORDER BY id", chat_id)


async def new_session(bot, chat):
    """Ends the session, and waits until it has been saved."""
    await chat.ask("/new")
    await bot.settled()


async def press(bot, chat, label=None, **options):
    """The text of the bot's newest message, once it has dealt with the press."""
    chat.press(label, **options)
    await bot.settled()
    return chat.texts[-1]


def remind(text="Call Mai", days=2, **more):
    """A model's call for a reminder at 09:00, some days from now."""
    when = f"{datetime.now(UTC) + timedelta(days=days):%Y-%m-%d}T09:00"
    return call_tool("set_reminder", **{"text": text, "when": when} | more)


def spend(bot, dollars, user_id=USER):
    day = f"{datetime.now(bot.app.settings.timezone):%Y-%m-%d}"
    bot.sql("INSERT OR REPLACE INTO spending VALUES (?, ?, 'speech', 0, ?)", day, user_id, dollars)
