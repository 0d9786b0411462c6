from datetime import UTC, datetime, timedelta

import pytest

from tests.fakes.models import error
from tests.harness import USER, eventually


def alerts(admin):
    return [text[0] for text in admin.texts]


async def save(bot, chat):
    await chat.ask("I keep bees")
    await chat.ask("/new")
    await bot.settled()


async def test_a_bad_key_is_told_once_and_ends_at_the_restart_that_mends_it(bot, chat, admin, models):
    models.default = lambda call: error(401, "Invalid API Key") if call.gateway == "groq" else None
    await save(bot, chat)
    await bot.restart()
    await save(bot, chat)
    assert alerts(admin) == ["⚠"] and "GROQ_API_KEY" in admin.texts[0]

    models.default = None
    await bot.restart()

    await eventually(lambda: len(admin.texts) == 2)
    assert admin.texts[1] == "✅ The groq gateway works again."
    assert "Open incidents: none" in (await admin.ask("/status")).text


@pytest.mark.parametrize("failure", [error(401, "Invalid API Key"), error(404, "The model does not exist")])
async def test_an_incident_ends_when_its_gateway_is_given_up(bot, chat, admin, models, failure):
    models.always("gpt-oss-120b", failure)
    await save(bot, chat)
    bot.use("anthropic")

    await bot.restart()

    await eventually(lambda: len(admin.texts) == 2)
    assert admin.texts[1].startswith("✅ groq") and "no longer in use" in admin.texts[1]


async def test_a_forbidden_model_beside_a_working_one_is_one_incident(bot, chat, admin, models):
    models.always("gpt-oss-120b", error(403))
    for _ in range(2):
        await save(bot, chat)
        bot.app.chain.wake()

    assert alerts(admin) == ["⚠"]


async def test_a_file_mended_while_the_bot_was_stopped_ends_its_incident(bot, chat, admin):
    await chat.ask("/remember I keep bees")
    await bot.settled()
    bot.file(USER, "MEMORY.md").write_bytes(bytes(range(256)))
    await chat.ask("hi")
    await bot.settled()
    await bot.stop()
    bot.file(USER, "MEMORY.md").unlink()

    await bot.start()

    await eventually(lambda: alerts(admin) == ["⚠", "✅"])


async def test_the_parked_incident_ends_once_a_retry_has_saved_the_messages(unstarted, chat, admin, models, run):
    unstarted.use("anthropic")
    bot = await unstarted.start({"first_pause": 0.002})
    models.default = lambda _: "Noted."
    await save(bot, chat)
    await eventually(lambda: any("parked" in text for text in admin.texts))
    assert "Parked messages: 2" in (await run("status"))[1]
    models.default = None

    await run("status", "--retry")

    await eventually(lambda: len(bot.entries()) if bot.file(USER, "HISTORY.md").exists() else 0)
    await eventually(lambda: not bot.app.incidents and alerts(admin).count("✅") == alerts(admin).count("⚠"))


async def test_admins_hear_once_that_a_model_retires_soon(unstarted, admin):
    soon = datetime.now(UTC).date() + timedelta(days=9)
    unstarted.data.mkdir()
    (unstarted.data / "models.toml").write_text(f'[models."gpt-6-luna"]\nretires = {soon}\n')

    bot = await unstarted.start(REMEMBOT_ADMINS=None)
    for _ in range(2):
        await bot.restart(REMEMBOT_ADMINS=admin.id)
        await admin.ask("/help")
        await eventually(lambda: any("retires" in text for text in admin.texts))
        await bot.settled()

    assert sum(f"gpt-6-luna retires on {soon}" in text for text in admin.texts) == 1
