"""`remembot doctor`"""

import asyncio

import click
from tabulate import tabulate

from bot.cli import shared
from bot.lock import is_running
from bot.ops import doctor as checks
from bot.ops.finding import Finding
from bot.settings import Config
from bot.telegram import checks as telegram
from catalog import CatalogError

_COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "red"}


@click.command()
def doctor() -> None:
    """Check the settings, the data folder, Telegram and each model of the consolidation chain.

    Safe beside a running bot. Each model gets one short, made-up conversation, which its provider
    bills. The exit status is 0 if the bot can chat and remember.
    """
    failures = sum(finding.level == "FAIL" for finding in asyncio.run(_examine(shared.load())))
    if failures:
        click.echo("\nRemembot cannot work properly until what is marked FAIL is mended.")
        raise click.exceptions.Exit(1)
    click.echo("\nRemembot can work.")


async def _examine(config: Config) -> list[Finding]:
    settings, running = config.settings, is_running(config.settings.data_dir)
    stored = checks.examine_folder(settings, running=running)
    valid = Finding("ok", f"The settings are valid, and the bot is {'running' if running else 'stopped'}.")
    findings = _show([valid, *stored.findings])

    async def ask_telegram() -> None:
        findings.extend(_show(await telegram.examine(settings, running=running)))

    asking = asyncio.create_task(ask_telegram())
    try:
        catalog = config.catalog()
        rows, of_models = await checks.examine_models(catalog, catalog.chosen(stored.default_model))
    except CatalogError as error:
        rows, of_models = [], [Finding("FAIL", str(error))]
    await asking
    if rows:
        click.echo(f"\n{tabulate(rows, checks.COLUMNS, disable_numparse=True)}\n")
    return findings + _show(of_models)


def _show(findings: list[Finding]) -> list[Finding]:
    for level, text in findings:
        click.echo(f"{click.style(level.ljust(4), fg=_COLOURS[level])}  {text}")
    return findings
