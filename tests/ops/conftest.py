import asyncio
import os

import pytest
import structlog
from click.testing import CliRunner

from bot import logs
from bot.cli import main
from bot.ops import watch


@pytest.fixture(autouse=True)
def quick_watch(monkeypatch):
    monkeypatch.setattr(watch, "TICK_SECONDS", 0.02)


@pytest.fixture
def run(unstarted, monkeypatch, tmp_path):
    """Runs a command in this process, which saves starting one. Gives its exit status and all its output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logs, "configure", lambda *_: None)

    async def invoke(*arguments, **variables):
        env = dict.fromkeys(name for name in os.environ if "API" in name or name.startswith("REMEMBOT_"))
        with structlog.testing.capture_logs():
            result = await asyncio.to_thread(
                CliRunner().invoke,
                *(main, list(map(str, arguments))),
                env=env | unstarted.given(**variables),
                catch_exceptions=False,
            )
        return result.exit_code, result.output

    return invoke
