"""The `remembot` command. A subcommand's module is imported only when it runs, so each starts quickly."""

import importlib
import sqlite3

import click

_SUBCOMMANDS = {
    "chat": ("running", "Chat in this terminal, with no bot token."),
    "doctor": ("doctor", "Check the settings, Telegram, the data folder and the models."),
    "status": ("operating", "Print pending jobs, failures and spending, or retry stuck jobs."),
    "models": ("models", "Print the models, their prices and their fallbacks."),
    "backup": ("operating", "Write all memory to one file, even while the bot runs."),
    "restore": ("operating", "Fill an empty data folder from a backup."),
    "search": ("searching", "Print what recall finds in a chat."),
    "history": ("searching", "Print a chat's history, or list the chats."),
    "import": ("transfer", "Read a Telegram export, or another bot's memory, into a chat."),
    "export": ("transfer", "Write a zip of everything held for a chat."),
}


class _Remembot(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_SUBCOMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _SUBCOMMANDS:
            return None
        commands = vars(importlib.import_module(f"{__name__}.{_SUBCOMMANDS[name][0]}")).values()
        return next(found for found in commands if isinstance(found, click.Command) and found.name == name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _SUBCOMMANDS.items()])

    def invoke(self, ctx: click.Context) -> None:
        """Whatever the operator can mend ends in one line, not a traceback."""
        try:
            super().invoke(ctx)
        except Exception as raised:
            from bot.settings import SetupError
            from catalog import CatalogError
            from memory import StorageError

            error: BaseException = raised
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            if isinstance(error, SetupError | CatalogError | StorageError):
                raise click.ClickException(str(error)) from None
            if isinstance(error, sqlite3.OperationalError) and error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
                raise click.ClickException(f"The database failed: {error}. Check the disk, then try again.") from None
            raise


@click.group(cls=_Remembot, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="remembot", prog_name="Remembot")
@click.pass_context
def main(context: click.Context) -> None:
    """A Telegram chatbot whose memory does not get lost. With no command, run the bot."""
    if context.invoked_subcommand is None:
        from bot.cli.running import run_bot

        run_bot()
