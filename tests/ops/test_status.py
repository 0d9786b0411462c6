import re
import sys
import time
from contextlib import closing

import pytest
from structlog.testing import capture_logs

from bot.lock import folder_lock
from bot.ops import report
from bot.settings import configure
from memory import connect, state, transaction
from tests.fakes.models import error
from tests.harness import eventually
from tests.ops.test_formats import install


async def test_status_shows_who_saved_what_failed_and_who_rests(bot, chat, admin, models, run):
    await chat.ask("I keep bees")
    await chat.ask("/new")
    await bot.settled()
    models.always("gpt-oss-120b", error(503, "about the bees"))
    with capture_logs() as logged:
        for _ in range(3):
            await chat.ask("More bees")
            await chat.ask("/new")
            await bot.settled()
    await eventually(lambda: "groq" in bot.sql("SELECT value FROM state WHERE name = 'resting'")[0][0])

    with folder_lock(bot.data):
        in_chat, (status, printed) = (await admin.ask("/status")).text, await run("status")

    assert status == 0 and printed.startswith("Remembot is running")
    for text in (in_chat, printed):
        assert "memory/qwen3.8-27b: 75% (3)\n• memory/gpt-oss-120b: 25% (1)" in text
        assert "unavailable: 4 (memory/gpt-oss-120b)" in text
        assert "Resting models:\n• groq/openai/gpt-oss-120b, for" in text
        assert "chat: median" in text and re.search(r"today: [1-9][\d,]* tokens, \$0\.0", text)
        assert "Messages to answer: 0" in text and "bees" not in text
    failed = next(line for line in logged if line["event"] == "attempt.failed")
    assert (failed["model"], failed["outcome"], failed["status"]) == ("memory/gpt-oss-120b", "unavailable", 503)
    assert "bees" not in str(logged)
    assert "admins" in (await chat.ask("/status")).text
    await bot.stop()
    printed = (await run("status"))[1]
    assert printed.startswith("Remembot is not running") and "Resting models: none" in printed


@pytest.mark.parametrize("way", ["button", "command line"])
async def test_a_stuck_job_is_retried_at_once(unstarted, chat, admin, models, run, way):
    bot = await unstarted.start({"first_pause": 600})
    await chat.ask("I keep bees")
    models.default = lambda _: error(503)
    await chat.ask("/new")
    await eventually(lambda: bot.sql("SELECT 1 FROM jobs WHERE failures"))
    bot.sql("UPDATE jobs SET queued_at = queued_at - 3 * 3600")
    assert "Pending jobs: 1 (1 failing; the oldest has waited 3 h)" in (await admin.ask("/status")).text
    models.default = None

    if way == "button":
        admin.press("Retry")
    else:
        assert "will retry" in (await run("status", "--retry"))[1]

    await bot.settled()
    assert len(bot.entries()) == 1


def test_a_busy_bots_report_is_exact_about_its_window_and_fits_one_message(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "WINDOW_ATTEMPTS", 100)
    with closing(connect(tmp_path)) as db, transaction(db):
        rows = [(time.time() - age, "chat", "m", "ok", age) for age in range(1, 501)]
        db.executemany("INSERT INTO attempts VALUES (?, ?, ?, ?, ?, 0, 0, 0)", rows)
        for chat_id in range(500):
            state.put(db, f"incident:files:{chat_id}", "I cannot write. " * 12)
        text = report.render(db, configure({}).settings, {})

    assert re.search(r"models since \d{4}-.*: 100\n", text) and "median 51.0 s, 95% within 96.0 s" in text
    assert "and 490 more" in text and len(text) < 4096


async def test_models_prints_the_chains_that_the_keys_give(unstarted, run):
    unstarted.use("groq", "openai")
    install(unstarted.data)
    unstarted.sql("INSERT INTO state VALUES ('default_model', 'gpt-6.1-terra')")

    status, output = await run("models")

    assert status == 0 and "Default: gpt-6.1-terra" in output
    assert re.search(
        r"gpt-6.2-sol +standard +openai +2.00 / 10.00 +ready +gpt-6.1-terra > gpt-6-luna > gpt-oss", output
    )
    assert re.search(r"claude-opus-5-5 +premium .* no ANTHROPIC_API_KEY", output)
    assert "memory/qwen3.8-27b > memory/gpt-oss-20b > gpt-6-luna > gpt-6.1-terra\nSpeech" in output


async def test_models_works_before_anything_is_set_up(unstarted, run):
    unstarted.use()

    status, output = await run("models")

    assert status == 0 and "No model is set up" in output and not unstarted.data.exists()


async def test_quick_commands_import_no_heavy_library(unstarted):
    install(unstarted.data)
    script = (
        "import sys; from bot.cli import main\n"
        "for words in ('--help', 'status', 'models', 'backup b.zip'):\n"
        "    main(words.split(), standalone_mode=False)\n"
        "sys.exit(' '.join({'litellm', 'aiohttp', 'telegram', 'numpy'} & set(sys.modules)) or 0)"
    )

    process = await unstarted.spawn(command=(sys.executable, "-c", script))

    assert await process.wait() == 0 and (unstarted.folder / "b.zip").exists()
