"""`remembot` and `remembot chat`"""

import asyncio
import os
import signal
import sys
import threading

import click

from bot.app import App
from bot.cli import shared
from bot.lock import folder_lock
from bot.settings import Config, SetupError
from catalog import Catalog

STOP_SECONDS = 8


def run_bot() -> None:
    from bot.telegram import frontend

    async def serve() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, _stop_soon, stop)
        async with App.open(config.settings, catalog) as app:
            await frontend.run(app, stop)

    config, catalog = _set_up(with_token=True)
    with folder_lock(config.settings.data_dir):
        asyncio.run(serve())


def _stop_soon(stop: asyncio.Event) -> None:
    """A thread may be stuck on a locked database. Leaving it is safe: unfinished work is on disk."""
    stop.set()
    deadline = threading.Timer(STOP_SECONDS, os._exit, [0])
    deadline.daemon = True
    deadline.start()


@click.command()
def chat() -> None:
    """Chat in this terminal, with the bot's turn, commands and memory. Its chat id is 0."""
    from bot.terminal import Terminal

    async def talk() -> None:
        async with App.open(config.settings, catalog) as app:
            await Terminal(app).run()

    config, catalog = _set_up(with_token=False)
    with folder_lock(config.settings.data_dir):
        asyncio.run(talk())


def _set_up(*, with_token: bool) -> tuple[Config, Catalog]:
    """The settings, after asking for what is missing if there is someone to ask."""
    config = shared.load(quiet=not with_token)
    catalog = config.catalog()
    lacks_token, lacks_model = with_token and not config.settings.telegram_bot_token, not catalog.choices()
    if lacks_token or lacks_model:
        if not sys.stdin.isatty():
            missing = ["TELEGRAM_BOT_TOKEN (from @BotFather)"] * lacks_token
            missing += ["a model provider's key (GROQ_API_KEY, OPENAI_API_KEY, …) or REMEMBOT_API_BASE"] * lacks_model
            raise SetupError(f"Missing {' and '.join(missing)}. Put that in .env, or run `remembot` in a terminal.")
        from bot.cli import first_run

        first_run.ask(config, token=lacks_token, key=lacks_model)
        return _set_up(with_token=with_token)
    catalog.default  # noqa: B018 (raises if REMEMBOT_DEFAULT_MODEL cannot be used)
    return config, catalog
