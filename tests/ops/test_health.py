import socket
import sqlite3
from contextlib import closing, suppress

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from bot.ops import health
from bot.settings import SetupError
from tests.fakes.models import error, hang
from tests.harness import eventually


@pytest.fixture
async def get(unstarted, unused_tcp_port):
    await unstarted.start(REMEMBOT_HEALTH_PORT=unused_tcp_port)

    async def fetch(path):
        with suppress(aiohttp.ClientConnectionError):
            async with aiohttp.request("GET", f"http://127.0.0.1:{unused_tcp_port}{path}") as response:
                return response.status, await response.text()
        return None

    assert await eventually(lambda: fetch("/health")) == (200, "ok\n")
    return fetch


async def test_health_follows_the_last_good_poll(get, unstarted, telegram, chat):
    await telegram.polled()
    unstarted.app.heard_at -= 100
    assert await get("/health") == (503, "no good poll of Telegram in 90 s\n")

    await chat.ask("hi")

    assert (await get("/health"))[0] == 200


async def test_health_fails_while_the_database_cannot_be_written(get, unstarted, monkeypatch):
    with closing(sqlite3.connect(unstarted.data / "remembot.db")) as other, monkeypatch.context() as patch:
        patch.setattr(health, "WRITE_SECONDS", 0.05)
        other.execute("BEGIN IMMEDIATE")
        status, text = await get("/health")

    assert status == 503 and "database" in text
    assert (await get("/health"))[0] == 200


async def test_metrics_count_attempts_and_jobs_and_hold_no_text(get, chat, models):
    models.script("claude-sonnet-5-5", error(400))
    await chat.ask("I keep bees")
    models.default = lambda _: hang()
    await chat.ask("/new")

    _, text = await get("/metrics")

    values = {
        (sample.name.removeprefix("remembot_"), *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert values["attempts_total", "chat", "claude-sonnet-5-5", "rejected"] == 1
    assert values["answer_seconds_count", "chat"] == values["pending_jobs",] == 1
    assert values["cost_dollars_total", "chat", "claude-sonnet-4-6"] > 0
    assert "bees" not in text


async def test_a_taken_port_stops_the_bot_and_names_the_setting(unstarted):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(ExceptionGroup) as raised:
        await unstarted.start(REMEMBOT_HEALTH_PORT=taken.getsockname()[1])
        await eventually(unstarted._task.done)
        await unstarted.stop()

    assert raised.group_contains(SetupError, match="REMEMBOT_HEALTH_PORT")
