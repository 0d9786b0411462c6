"""What subcommands share."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import click

from bot import logs, settings
from bot.lock import is_running
from bot.settings import Config, Settings
from memory import FILE_NAME, Chat, Db, chats, connect, format_versions


class _ChatId(click.ParamType[int]):
    name = "id"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> int:
        if not re.fullmatch(r"-?[0-9]{1,18}", str(value)):
            self.fail("a chat's id is a whole number. `remembot history` lists them.")
        return int(str(value))


CHAT_ID = _ChatId()
CHAT_HELP = "The chat's id. `remembot history` lists them; the terminal's is 0."


def load(*, quiet: bool = True) -> Config:
    """Read the settings and start logging: only errors if `quiet`, since a command prints its own result."""
    config = settings.load()
    chosen = "log_level" in config.settings.model_fields_set
    logs.configure("error" if quiet and not chosen else config.settings.log_level)
    return config


@contextmanager
def database(current: Settings) -> Iterator[Db]:
    """The existing database. A mistyped folder must not pass for an empty memory."""
    path = current.data_dir / FILE_NAME
    if not path.exists():
        raise click.ClickException(
            f"There is no database in {current.data_dir}. Run the bot first, or set REMEMBOT_DATA_DIR."
        )
    with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as db:  # `connect` explains any error.
        version, newest = format_versions(db)
        if 0 < version < newest and is_running(current.data_dir):
            raise click.ClickException("An older Remembot is still running. Restart it to finish the upgrade.")
    with closing(connect(current.data_dir)) as db:
        yield db


def known_chat(db: Db, chat_id: int) -> Chat:
    if chat := chats.find(db, chat_id):
        return chat
    raise click.ClickException(f"There is no chat {chat_id}. `remembot history` lists the chats.")
