import pytest

from bot.telegram import client, sending, streaming

GROUP = -42


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    """For a bot in this process. Waits that Telegram asks for stay as they are."""
    monkeypatch.setattr(client, "LONGEST_PAUSE", 0.02)
    monkeypatch.setattr(streaming, "UPDATE_EVERY", 0.02)
    monkeypatch.setattr(sending, "SEND_SECONDS", 1.5)


@pytest.fixture
def echo(models):
    """Chat models answer "Re: " and the last line that they were sent."""
    models.default = lambda call: None if "save_memory" in call.tools else f"Re: {call.last.splitlines()[-1]}"


@pytest.fixture
async def group(telegram, unstarted):
    """A group that is allowed, with the bot running. An (7) administers it; Bo (20) is a stranger."""
    await unstarted.start(REMEMBOT_ALLOWED_USERS=f"7,8,{GROUP},-1007")
    telegram.user(7, "An")
    telegram.user(20, "Bo")
    return telegram.group(GROUP, admins=[7])
