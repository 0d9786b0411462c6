"""The first run's questions. Each answer is checked with its service before it is saved."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing

import click
from dotenv import set_key

from bot import settings
from bot.settings import Config, SetupError
from catalog import Attempt, CatalogError, Chain
from memory import make_private

# Only beginnings that no other provider uses: a key must never be tried at the wrong one.
_KEY_STARTS = {"gsk_": "groq", "sk-ant-": "anthropic", "sk-proj-": "openai", "AIza": "gemini", "xai-": "xai"}


def ask(config: Config, *, token: bool, key: bool) -> None:
    click.echo("Welcome to Remembot. What you paste here stays hidden.")
    if token:
        click.echo("\nOpen https://t.me/BotFather, send /newbot, and copy the token that it gives you.")
        _obtain(config, "Bot token", _check_token)
    if key:
        click.echo("\nOne model provider's key is enough. Groq has a free plan: https://console.groq.com/keys")
        _obtain(config, "Provider key", _check_key)
    click.echo(f"\nSaved in {config.settings.data_dir / settings.ENV_FILE}, which only you can read.\n")


def _obtain(config: Config, question: str, check: Callable[[Config, str], str]) -> None:
    """Ask until `check` accepts the answer and names its setting."""
    while True:
        answer = click.prompt(question, hide_input=True).strip().strip("\"'")
        try:
            name = check(config, answer)
        except (SetupError, CatalogError) as error:
            click.echo(str(error))
            continue
        make_private(config.settings.data_dir)
        path = config.settings.data_dir / settings.ENV_FILE
        path.touch(0o600)
        set_key(path, name, answer)
        return path.chmod(0o600)


def _check_token(config: Config, token: str) -> str:
    from bot.telegram.client import connect

    async def greet() -> None:
        async with connect(settings.configure({**config.variables, "TELEGRAM_BOT_TOKEN": token}).settings) as bot:
            click.echo(f"That is @{bot.username}.")

    asyncio.run(greet())
    return "TELEGRAM_BOT_TOKEN"


def _check_key(config: Config, key: str) -> str:
    catalog = config.catalog()
    name = next((name for start, name in _KEY_STARTS.items() if key.startswith(start)), None)
    if name is None:
        providers = sorted({entry.gateway for entry in catalog.entries.values()})
        name = click.prompt("Whose key is it?", type=click.Choice(providers, case_sensitive=False))
    variable = catalog.gateways[name].key_variable

    async def unrecorded(_attempt: Attempt) -> None:
        """There is no database yet."""

    async def try_it() -> str | None:
        with_key = settings.configure({**config.variables, variable: key}).catalog()
        async with aclosing(Chain(with_key, unrecorded)) as chain:
            return await chain.check_key(name)

    click.echo(f"Checking it with {name}…")
    if problem := asyncio.run(try_it()):
        raise SetupError(problem)
    click.echo("It works.")
    return variable
