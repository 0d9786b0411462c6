"""`remembot status`, `remembot backup` and `remembot restore`"""

import asyncio
from pathlib import Path

import click

from bot.app import App
from bot.cli import shared
from bot.lock import folder_lock, is_running
from bot.ops import backup, report
from bot.settings import Config
from memory import state, transaction


@click.command()
@click.option("--retry", is_flag=True, help="Have the bot try its stuck jobs and parked messages at once.")
def status(retry: bool) -> None:
    """Print what waits, what fails, and what the models cost: the report that /status gives admins."""
    settings = shared.load().settings
    with shared.database(settings) as db:
        running = is_running(settings.data_dir)
        with transaction(db, writes=False):
            text = report.render(db, settings, report.stored_rests(db) if running else {})
        click.echo(f"Remembot is {'running' if running else 'not running'} on {settings.data_dir}.\n\n{text}")
        if retry:
            state.put(db, report.RETRY, "")
            when = "now" if running else "when it starts"
            click.echo(f"\nThe bot will retry its jobs and parked messages {when}.")


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def write_backup(file: Path) -> None:
    """Write all memory and models.toml, but no keys, to FILE. The bot may be running.

    An earlier backup of that name is replaced once the new one is complete.
    """
    settings = shared.load().settings
    with shared.database(settings) as db:
        for path in backup.write(db, settings.data_dir, file):
            click.echo(f"Edits to {path} are left out: it cannot be read. Save it as UTF-8 text.", err=True)
    click.echo(f"Wrote {file} ({file.stat().st_size / 1e6:,.2f} MB). It holds no keys: keep your .env too.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def restore(file: Path) -> None:
    """Fill an empty data folder from FILE, which `remembot backup` wrote."""
    config = shared.load()
    backup.restore(file, config.settings.data_dir)
    click.echo(f"Restored {file} into {config.settings.data_dir}.")
    with folder_lock(config.settings.data_dir):
        asyncio.run(_write_files(config))
    click.echo("The chats' files are back, and the bot can be started.")


async def _write_files(config: Config) -> None:
    async with App.open(config.settings, config.catalog()) as app:
        await app.memory.files.mend()
