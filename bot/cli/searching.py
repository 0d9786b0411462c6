"""`remembot search` and `remembot history`"""

import asyncio
import json
import time
from collections.abc import Iterable

import click

from bot.cli import shared
from bot.settings import Config
from catalog import storable
from memory import chats, history, search, transaction
from memory.text import one_line


@click.command("search")
@click.option("--chat", "chat_id", type=shared.CHAT_ID, metavar="ID", required=True, help=shared.CHAT_HELP)
@click.option(
    "--budget",
    type=click.IntRange(1, 1_000_000),
    metavar="CHARS",
    default=search.DEFAULT_BUDGET,
    show_default=True,
    help="The most characters to print for a query.",
)
@click.option("--json", "as_json", is_flag=True, help='Print one {"query", "context"} object a line.')
@click.argument("query", nargs=-1)
def search_chat(chat_id: int, budget: int, as_json: bool, query: tuple[str, ...]) -> None:
    """Print what recall would give a turn for QUERY, or for each line of standard input."""
    config = shared.load()
    stdin = click.open_file("-", encoding="utf-8-sig", errors="replace")
    queries = [storable(" ".join(query))] if query else (line.rstrip("\r\n") for line in stdin)

    def show(asked: str, found: str) -> None:
        if as_json:
            click.echo(json.dumps({"query": asked, "context": found}, ensure_ascii=False))
        elif found or not query:
            click.echo(found + "\n" * (not query))
        else:
            click.echo("Nothing relevant was found.", err=True)

    async def with_embeddings(config: Config, queries: Iterable[str]) -> None:
        from bot.app import App

        async with App.open(config.settings, config.catalog()) as app:
            await app.chain.ready()
            for asked in queries:
                show(asked, await app.memory.recall(chat_id, asked, zone, budget=budget))

    with shared.database(config.settings) as db:
        zone = shared.known_chat(db, chat_id).zone(config.settings.timezone)
        if "REMEMBOT_EMBEDDING_MODEL" in config.variables:
            return asyncio.run(with_embeddings(config, queries))
        for asked in queries:
            with transaction(db, writes=False):
                found = search.recall(db, chat_id, asked, budget=budget, now=time.time(), zone=zone)
            show(asked, found)
    return None


@click.command("history")
@click.option("--chat", "chat_id", type=shared.CHAT_ID, metavar="ID", help="Without it, list the chats.")
@click.option("--last", type=click.IntRange(1, 10**9), metavar="N", help="Only the newest N entries.")
def show_history(chat_id: int | None, last: int | None) -> None:
    """Print a chat's history entries, oldest first, including those that rolled out of HISTORY.md."""
    settings = shared.load().settings
    with shared.database(settings) as db:
        if chat_id is None:
            titles = chats.titles(db).items()
            lines = [f"{id_:>15}  {history.count(db, id_):>7}  {one_line(title)}" for id_, title in titles]
            lines.insert(0, f"{'chat':>15}  entries  name")
        else:
            zone = shared.known_chat(db, chat_id).zone(settings.timezone)
            lines = [entry.line(zone) for entry in history.latest(db, chat_id, last or -1)]
    click.echo("\n".join(lines) or "This chat has no history yet.", err=not lines)
