import json
import subprocess
import sys

from tests.fakes.models import error, tool_use_failed
from tests.harness import eventually

CARELESS = """
import logging, threading, warnings, structlog
from bot import logs
logs.configure("debug"); logs.hide(["key-0123456789"])
said = "my " + "zebra"
logging.getLogger("httpx").error("GET %s", said, exc_info=ValueError(said))
warnings.warn(said)
structlog.get_logger().info("event", url="https://example.org/key-0123456789")
thread = threading.Thread(target=int, args=[said]); thread.start(); thread.join()
try:
    {}[said]
except KeyError as cause:
    raise ExceptionGroup(said, [RuntimeError(said), cause]) from cause
"""


def test_tracebacks_and_other_libraries_show_places_but_no_text():
    log = subprocess.run([sys.executable, "-c", CARELESS], capture_output=True, text=True).stderr
    events = [json.loads(line) for line in log.splitlines()]
    assert [event["event"] for event in events] == ["library", "library", "event", "thread.crashed", "crashed"]
    assert events[-1]["error"] == ["ExceptionGroup at __main__:13", "RuntimeError at ", "KeyError at __main__:11"]
    assert "zebra" not in log and "key-0123456789" not in log


def test_a_key_is_masked_whatever_its_setting_is_called(tmp_path):
    (tmp_path / "models.toml").write_text('[gateways.home]\nbase_url = "http://localhost"\nkey_variable = "HOME_PASS"')
    secrets = {
        "HOME_PASS": "open-sesame",
        "TELEGRAM_BOT_TOKEN": "12:abcdefgh",
        "REMEMBOT_WEBHOOK_SECRET": "knock-knock",
    }
    careless = (
        "import structlog; from bot.cli import shared; shared.load().catalog();"
        f"structlog.get_logger().error('event', said={' '.join(secrets.values())!r})"
    )
    env = secrets | {"REMEMBOT_DATA_DIR": str(tmp_path)}

    log = subprocess.run([sys.executable, "-c", careless], env=env, cwd=tmp_path, capture_output=True).stderr

    assert json.loads(log)["said"] == "[secret] [secret] [secret]"


async def test_a_troubled_run_logs_no_token_key_or_message_text(process, telegram, models, chat):
    models.script("claude-sonnet-5-5", error(400, "I dislike: my zebra"))
    models.script("claude-sonnet-4-6", "A zebra, you say?")
    models.script("gpt-oss-120b", tool_use_failed("owns a zebra"))
    models.script("qwen3.8-27b", error(401, f"Invalid API key {models.key('groq')}"))
    telegram.fail("sendMessage", "drop")
    await process.start(REMEMBOT_LOG_LEVEL="debug")

    await chat.ask("my zebra", timeout=60)
    await chat.ask("/new")
    await process.settled()
    telegram.fail("getUpdates", 401, times=None)
    await chat.ask("/search zebra")
    await eventually(lambda: "Telegram refused TELEGRAM_BOT_TOKEN" in process.log)
    await process.stop()

    events = {json.loads(line)["event"] for line in process.log.splitlines()}
    assert {"bot.started", "send.failed", "turn.taken", "job.saved", "intake.failed"} <= events
    for secret in ("zebra", telegram.token.partition(":")[2], *map(models.key, ("groq", "openai", "anthropic"))):
        assert secret not in process.log
