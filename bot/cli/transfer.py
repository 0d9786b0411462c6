"""`remembot import` and `remembot export`"""

import asyncio
import os
import sys
import time
from collections import Counter
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path

import click

from bot.app import App
from bot.cli import shared
from bot.commands.call import counted
from bot.lock import AlreadyRunning, folder_lock
from bot.settings import Config
from catalog import NoModelAnswered
from memory import Db, chats, connect, is_edited, jobs, transaction
from memory.transfer import export_chat, importing
from memory.transfer.readers import read_records
from memory.transfer.records import UnreadableImport

BATCH = 2000
BATCH_BESIDE_BOT = 100
EDIT_SECONDS = 15
"""A running bot looks for files to bring up to date every five seconds."""


@click.command("import")
@click.option("--chat", "chat_id", type=shared.CHAT_ID, metavar="ID", required=True, help=shared.CHAT_HELP)
@click.option("--consolidate", is_flag=True, help="Also have the models make facts and history of the new messages.")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def import_file(chat_id: int, consolidate: bool, file: Path) -> None:
    """Read FILE into a chat's memory. Importing it again adds nothing.

    FILE is Telegram Desktop's result.json, a Remembot export, or the MEMORY.md, USER.md or HISTORY.md
    of nanobot or Hermes Agent.
    """
    config = shared.load()
    with ExitStack() as stack:
        try:
            stack.enter_context(folder_lock(config.settings.data_dir))
            beside_bot = False
        except AlreadyRunning:
            beside_bot = True
        added = Counter[str]()
        try:
            _store(config, chat_id, file, added, consolidate=consolidate, beside_bot=beside_bot)
        except UnreadableImport as error:
            kept = f" The {added.total():,} records before that were imported." * (added.total() > 0)
            raise click.ClickException(f"{error}{kept}") from None
        click.echo(
            f"Added {counted(added['messages'], 'message')}, {counted(added['facts'], 'fact')} "
            f"and {counted(added['entries'], 'history entry', 'history entries')} to chat {chat_id}."
        )
        if added["messages"] and (days := config.settings.keep_days):
            click.echo(f"REMEMBOT_KEEP_DAYS is set, so the bot will delete those older than {days:g} days.")
        if consolidate and not added["messages"]:
            click.echo("There is nothing to consolidate: --consolidate covers only the messages that this run adds.")
            consolidate = False
        if not beside_bot:
            asyncio.run(_follow_up(config, chat_id, consolidate))
        elif consolidate:
            click.echo("The running bot will consolidate them.")


def _store(
    config: Config, chat_id: int, file: Path, added: Counter[str], *, consolidate: bool, beside_bot: bool
) -> None:
    size = file.stat().st_size
    with (
        closing(connect(config.settings.data_dir)) as db,
        click.progressbar(length=size, label="Importing", file=sys.stderr, hidden=size < 1_000_000) as progress,
    ):
        if chats.find(db, chat_id) is None:
            if chat_id > 0 and chats.find(db, -chat_id):
                raise click.ClickException(f"There is no chat {chat_id}, but there is a group: use --chat {-chat_id}.")
            if chats.titles(db):
                click.echo(f"Chat {chat_id} is new to this bot.")
        records = read_records(file, chats.get(db, chat_id).zone(config.settings.timezone), progress.update)
        while batch := list(islice(records, BATCH_BESIDE_BOT if beside_bot else BATCH)):
            started = time.time()
            with transaction(db):
                added.update(importing.store(db, chat_id, batch, now=started, consolidate=consolidate))
            if beside_bot:  # SQLite's lock is not fair, so leave the bot half of the time.
                time.sleep(time.time() - started)


async def _follow_up(config: Config, chat_id: int, consolidate: bool) -> None:
    """What a running bot would do next."""
    async with App.open(config.settings, config.catalog()) as app:
        await app.memory.files.sync(chat_id)
        if app.memory.embedder:
            try:
                await app.memory.embedder.catch_up()
            except NoModelAnswered as failure:
                click.echo(f"The embedding model failed ({failure}). The bot will try again when it runs.", err=True)
        if consolidate:
            click.echo("Consolidating…", err=True)
            await app.memory.worker.run(until_idle=True)
            left = (await app.database.read(jobs.backlog, chat_id)).jobs
            click.echo("The models did not finish; the bot will go on when it runs." if left else "Consolidated.")


@click.command("export")
@click.option("--chat", "chat_id", type=shared.CHAT_ID, metavar="ID", required=True, help=shared.CHAT_HELP)
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), required=False)
def export_file(chat_id: int, file: Path | None) -> None:
    """Write a zip of everything held for a chat to FILE (default: remembot-ID.zip)."""
    config, file = shared.load(), file or Path(f"remembot-{chat_id}.zip")
    os.umask(0o077)
    with shared.database(config.settings) as db:
        if is_edited(config.settings.data_dir, shared.known_chat(db, chat_id)):
            _read_edits(config, db, chat_id)
        try:
            with transaction(db, writes=False):
                export_chat(db, chat_id, file, config.settings.timezone)
        except OSError as error:
            raise click.ClickException(f"Cannot write {file}: {error.strerror}. Name another file.") from None
    click.echo(f"Wrote {file}.")


def _read_edits(config: Config, db: Db, chat_id: int) -> None:
    """Only the process that holds the lock reads MEMORY.md back, so a running bot is asked to."""

    async def sync() -> None:
        async with App.open(config.settings, config.catalog()) as app:
            await app.memory.files.sync(chat_id)

    try:
        with folder_lock(config.settings.data_dir):
            asyncio.run(sync())
    except AlreadyRunning:
        chats.mark_files_stale(db, chat_id)
        deadline = time.monotonic() + EDIT_SECONDS
        while chats.get(db, chat_id).files_stale and time.monotonic() < deadline:
            time.sleep(0.1)
    if is_edited(config.settings.data_dir, chats.get(db, chat_id)):
        click.echo("Edits to this chat's MEMORY.md may be left out. `remembot status` shows why.", err=True)
