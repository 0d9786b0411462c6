import asyncio
import re

import pytest

from bot.cli.doctor import _examine
from bot.lock import folder_lock
from bot.settings import configure
from bot.telegram import checks
from tests.fakes.models import error, hang, save_memory, tool_use_failed
from tests.harness import eventually
from tests.ops.test_formats import install

GOOD = save_memory("Linh moved to Graz and starts at Andritz.", ["Has a cat, Mochi", "Locker 318"], [1])


@pytest.fixture
def doctor(unstarted, monkeypatch):
    """On the test's own event loop, where litellm's connections live. Gives the findings' texts by level."""
    monkeypatch.setattr(checks, "RIVAL_SECONDS", 0)
    unstarted.use("anthropic")

    async def examine(**variables):
        findings = await _examine(configure(unstarted.given(**variables)))
        return {level: " ".join(f.text for f in findings if f.level == level) for level in ("ok", "warn", "FAIL")}

    return examine


async def test_doctor_tries_all_models_at_once_beside_a_running_bot(unstarted, chat, telegram, models):
    unstarted.use("groq", "openai")
    bot = await unstarted.start()
    await telegram.polled()
    calls = len(telegram.calls)
    models.script("gpt-oss-120b", first := hang(tool_use_failed()))
    models.script("qwen3.8-27b", GOOD)
    models.script("gpt-oss-20b", error(404, f"no model for {models.key('groq')}", code="model_not_found"))
    models.script("gpt-6-luna", lambda _: first.release())

    with folder_lock(bot.data):
        status, output, errors = await bot.cli("doctor")

    assert (status, errors) == (0, "") and "FAIL" not in output
    for row in (
        r"memory/gpt-oss-120b +groq +failed: tool_use_failed",
        r"memory/qwen3.8-27b +groq +called +4 of 4 +\d+\.\d s +\$0\.00\d+",
        r"gpt-6-luna +openai +called +0 of 4",
        r"claude-haiku-5-5 +anthropic +no ANTHROPIC_API_KEY",
        r"warn  groq does not offer openai/gpt-oss-20b",
        r"saved to memory by memory/qwen3.8-27b",
    ):
        assert re.search(row, output), output
    assert models.key("groq") not in output and telegram.token not in output
    assert all("Bảo" in call.last and "不用了" in call.last and call.tools == ["save_memory"] for call in models.calls)
    assert {call.method for call in telegram.calls[calls:]} - {"setMyCommands"} == {"getMe", "getWebhookInfo"}
    assert not bot.sql("SELECT 1 FROM history") and (await chat.ask("hi")).text


async def test_doctor_needs_no_database_and_leaves_waiting_messages(doctor, unstarted, chat, telegram):
    chat.send("Are you there?")

    found = await doctor(REMEMBOT_ADMINS=None)

    assert not found["FAIL"] and "no admin" in found["warn"]
    assert len(telegram.updates.pending) == 1 and not unstarted.data.exists()


@pytest.mark.parametrize(
    ("behaviour", "remedy"), [("Noted.", "better at calling tools"), (error(401), "ANTHROPIC_API_KEY")]
)
async def test_doctor_fails_when_no_model_saves(doctor, models, behaviour, remedy):
    models.default = lambda _: behaviour

    found = await doctor()

    assert "No model can save" in found["FAIL"] and remedy in found["warn"]


async def test_doctor_names_every_missing_piece_and_exits_with_1(unstarted, run):
    unstarted.use()

    status, output = await run("doctor", TELEGRAM_BOT_TOKEN="1:wrong")

    assert status == 1 and "1:wrong" not in output
    for remedy in ("@BotFather", "GROQ_API_KEY"):
        assert re.search(f"FAIL .*{remedy}", output)


async def test_doctor_finds_a_data_folder_that_cannot_be_used(doctor, unstarted):
    unstarted.data.write_text("a file")

    assert "REMEMBOT_DATA_DIR" in (await doctor())["FAIL"]


async def test_doctor_finds_a_damaged_or_newer_database(doctor, unstarted):
    install(unstarted.data)
    path = unstarted.data / "remembot.db"
    whole = path.read_bytes()
    assert "sound" in (await doctor())["ok"] and path.read_bytes() == whole

    unstarted.sql("PRAGMA user_version = 999")
    assert "Upgrade" in (await doctor())["FAIL"]
    path.write_bytes(whole[:20480] + b"\xff" * 4096 + whole[24576:])
    assert "remembot restore" in (await doctor())["FAIL"]


async def test_doctor_sees_another_poller(doctor, telegram, monkeypatch):
    monkeypatch.setattr(checks, "RIVAL_SECONDS", 10)
    examining = asyncio.create_task(doctor())
    await eventually(lambda: telegram.updates.listening)

    await telegram.updates.get_updates()

    assert "Another program is polling" in (await examining)["FAIL"]


async def test_doctor_sees_a_foreign_webhook_and_hides_its_path(doctor, unstarted, telegram):
    await telegram.updates.set_webhook("https://other.example.org/hush")

    stopped = await doctor()
    with folder_lock(unstarted.data):
        running = await doctor()

    assert "other.example.org" in stopped["warn"] and not stopped["FAIL"]
    assert "other.example.org" in running["FAIL"] and "hush" not in str([stopped, running])
    assert telegram.updates.webhook and not telegram.called("getUpdates")


async def test_doctor_sees_that_the_webhook_cannot_be_reached(doctor, unstarted, telegram, chat):
    await telegram.updates.set_webhook(url := f"{telegram.url}/nowhere")
    chat.send("hi")
    await eventually(lambda: "last_error_message" in telegram.updates.get_webhook_info())

    with folder_lock(unstarted.data):
        found = await doctor(REMEMBOT_WEBHOOK_URL=url)

    assert "404" in found["FAIL"] and "reverse proxy" in found["FAIL"]


async def test_doctor_warns_of_privacy_mode(doctor, telegram):
    telegram.methods["getme"] = (lambda: {**telegram.me, "can_read_all_group_messages": False}, {})

    assert "/setprivacy" in (await doctor())["warn"]
