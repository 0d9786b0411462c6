"""`remembot import`, `export`, `search` and `history`, as real processes."""

import json
import time

import pytest

from tests.fakes.models import error
from tests.harness import OTHER, USER, Installation, eventually
from tests.memory.steps import learn, prompt, saves

NOTHING = "Added 0 messages, 0 facts and 0 history entries"


@pytest.fixture
def stopped(telegram, models, tmp_path):
    """No bot is running, and there is neither a token nor a key."""
    installation = Installation(telegram, models, tmp_path, gateways=())
    installation.variables["TELEGRAM_BOT_TOKEN"] = None
    return installation


def result_json(folder, *texts, at=1_767_268_800):
    said = {"type": "message", "from": "Mai", "from_id": f"user{USER}"}
    messages = [
        {"id": number + 900, "date_unixtime": str(at + number), "text": text, **said}
        for number, text in enumerate(texts)
    ]
    path = folder / "result.json"
    path.write_text(json.dumps({"name": "Helper", "type": "bot_chat", "id": 99, "messages": messages}))
    return path


async def run(bot, *arguments, **options):
    status, out, err = await bot.cli(*arguments, **options)
    assert status == 0, err
    return out


async def test_import_search_and_history_need_no_bot_and_no_key(stopped, tmp_path):
    talk = result_json(tmp_path, "我下周去杭州出差", "my locker is number 318")
    (tmp_path / "USER.md").write_text("- Mai keeps bees\n")
    (tmp_path / "HISTORY.md").write_text("[2026-01-02 14:05] Talked about bees.\n")

    for path in (talk, tmp_path / "USER.md", tmp_path / "HISTORY.md"):
        assert NOTHING not in await run(stopped, "import", "--chat", USER, path)
        assert NOTHING in await run(stopped, "import", "--chat", USER, path)

    assert "- Mai keeps bees" in stopped.file(USER, "MEMORY.md").read_text()
    assert await run(stopped, "history", "--chat", USER) == "[2026-01-02 14:05] Talked about bees.\n"
    out = await run(stopped, "search", "--chat", USER, "--json", "--budget", 300, stdin="杭州\nzeppelin\n")
    found, missed = map(json.loads, out.splitlines())
    assert all(part in found["context"] for part in ("2026-01-01", "Mai", "我下周去杭州出差"))
    assert missed == {"query": "zeppelin", "context": ""}


async def test_running_bot_takes_up_an_import(bot, chat, models, tmp_path):
    await run(bot, "import", "--chat", USER, result_json(tmp_path, "my locker is number 318"))
    assert saves(models) == []
    assert "318" in await prompt(bot, chat, "which locker is mine?")

    await run(bot, "import", "--chat", OTHER, "--consolidate", tmp_path / "result.json")
    await bot.settled()

    assert len(bot.entries(OTHER)) == 1
    assert [line.split()[:2] for line in (await run(bot, "history")).splitlines()[1:]] == [["7", "0"], ["8", "1"]]


async def test_import_consolidates_by_itself_when_no_bot_runs(stopped, models, tmp_path):
    stopped.use("groq")

    out = await run(stopped, "import", "--chat", USER, "--consolidate", result_json(tmp_path, "I keep bees"))

    assert out.endswith("Consolidated.\n")
    assert len(stopped.entries()) == len(saves(models)) == 1


async def test_what_a_chat_holds_is_not_imported_into_it_again(bot, chat, tmp_path):
    now = int(time.time())
    await chat.ask("I keep bees", date=now)
    await learn(bot, "An keeps bees")
    await run(bot, "export", "--chat", USER)
    exported = tmp_path / "remembot-7.zip"

    assert NOTHING in await run(bot, "import", "--chat", USER, exported)
    assert NOTHING in await run(bot, "import", "--chat", USER, result_json(tmp_path, "I keep bees", at=now))
    out = await run(bot, "import", "--chat", OTHER, exported)

    assert "Added 3 messages, 1 fact and 1 history entry" in out
    await eventually(lambda: bot.file(OTHER, "HISTORY.md").exists())
    assert (bot.facts(OTHER), bot.entries(OTHER)) == (bot.facts(), bot.entries())
    assert exported.stat().st_mode & 0o077 == 0


async def test_mistakes_get_one_line_and_overwrite_nothing(stopped, tmp_path):
    async def complaint(*arguments):
        status, _, err = await stopped.cli(*arguments)
        assert (status, err.count("\n")) == (1, 1), err
        return err

    assert "no database" in await complaint("history")
    talk = result_json(tmp_path, "hello")
    assert "REMEMBOT_KEEP_DAYS" in await run(stopped, "import", "--chat", USER, talk, REMEMBOT_KEEP_DAYS=30)
    content = talk.read_text()

    assert "no chat 5" in await complaint("search", "--chat", 5, "bees")
    assert "Name another file" in await complaint("export", "--chat", USER, talk)
    assert talk.read_text() == content
    talk.write_text(content[:-20])
    assert "cut off" in await complaint("import", "--chat", USER, talk)


async def test_import_is_kept_when_the_embedding_model_is_down(stopped, models, tmp_path):
    models.default = error(503)
    variables = models.env("openai") | {"REMEMBOT_EMBEDDING_MODEL": "text-embedding-3-small"}

    status, out, err = await stopped.cli("import", "--chat", USER, result_json(tmp_path, "I keep bees"), **variables)

    assert status == 0 and "Added 1 message" in out
    assert "The embedding model failed (unavailable)" in err


async def test_import_says_when_it_would_not_do_what_was_meant(stopped, tmp_path):
    file = result_json(tmp_path, "I keep bees")
    await run(stopped, "import", "--chat", -42, file)

    assert "nothing to consolidate" in await run(stopped, "import", "--chat", -42, "--consolidate", file)
    status, _, err = await stopped.cli("import", "--chat", 42, file)
    assert status == 1 and "use --chat -42" in err
