import re
from datetime import datetime
from zoneinfo import ZoneInfo

from bot.commands import COMMANDS
from tests.chat.steps import SONNET, new_session, press, turns
from tests.fakes.models import save_memory
from tests.harness import ADMIN, OTHER, ROOT, USER


async def answerer(chat, models):
    await chat.ask("hi")
    return turns(models)[-1].model


def test_the_manual_lists_exactly_the_commands():
    manual = (ROOT / "docs" / "commands.md").read_text("utf-8")
    assert set(re.findall(r"^\| `/(\w+)", manual, re.MULTILINE)) == set(COMMANDS)


async def test_start_says_who_can_read_the_memory_and_help_fits_its_reader(bot, chat, admin, models):
    assert "admins can read that memory" in (await chat.ask("/start")).text
    assert set(re.findall(r"^/(\w+)", (await admin.ask("/help")).text, re.MULTILINE)) == set(COMMANDS)
    assert "/status" not in (await chat.ask("/help")).text
    assert "Only this bot's admins" in (await chat.ask("/status")).text
    assert "no command /modle" in (await chat.ask("/modle")).text
    assert not models.calls


async def test_the_menu_offers_visible_models_with_a_key_by_tier(bot, chat, models, telegram):
    menu = await chat.ask("/model")
    offered = {data.removeprefix("model ") for data in menu.buttons.values()}
    assert offered == {
        *(SONNET, "claude-haiku-5-5", "claude-opus-5-5", "claude-sonnet-4-6"),
        *("gpt-6-luna", "gpt-6.1-terra", "gpt-6.2-sol", "gpt-oss-120b", "qwen3.8-27b"),
    }
    assert [label for label in menu.buttons if "✓" in label] == ["✓ Claude Sonnet 5.5 $$"]
    signs = [label.count("$") for label in menu.buttons]
    assert signs == sorted(signs)

    assert await press(bot, chat, "Luna") == "This chat now uses GPT-6 Luna."
    assert await answerer(chat, models) == "gpt-6-luna"
    assert not telegram.refusals


async def test_a_choice_is_per_chat_and_survives_new_and_a_restart(bot, chat, admin, models):
    await chat.ask("/model GPT-6.1-Terra")
    await new_session(bot, chat)
    await bot.restart()
    assert await answerer(chat, models) == "gpt-6.1-terra"
    assert await answerer(admin, models) == SONNET

    await bot.settled()
    await bot.restart(OPENAI_API_KEY=None, OPENAI_API_BASE=None)
    assert await answerer(chat, models) == SONNET


async def test_a_bad_id_typed_or_forged_keeps_the_old_choice(bot, chat, models):
    await chat.ask("/model gpt-6 luna")
    for name, why in {
        "groq/no-such-model": "/model reset",
        "memory/gpt-oss-20b": "There is no model",
        "whisper-large-v3": "There is no model",
        "grok-4.7": "needs XAI_API_KEY",
        "claude-opus-5-5": "only this bot's admins",
        "default gpt-oss-120b": "Only this bot's admins",
    }.items():
        assert why in (await chat.ask(f"/model {name}")).text
        assert why in await press(bot, chat, data=f"model {name}")
    assert await answerer(chat, models) == "gpt-6-luna"
    await chat.ask("/model reset")
    assert await answerer(chat, models) == SONNET


async def test_premium_is_for_admins_until_a_setting_opens_it(bot, chat, admin, models):
    await admin.ask("/model claude-opus-5-5")
    assert await answerer(admin, models) == "claude-opus-5-5"
    assert "(admins only)" in (await chat.ask("/model")).text
    await bot.settled()
    await bot.restart(REMEMBOT_PREMIUM_FOR_ALL="true")
    await chat.ask("/model claude-opus-5-5")
    assert await answerer(chat, models) == "claude-opus-5-5"


async def test_an_admins_default_reaches_the_chats_that_have_not_chosen(bot, chat, admin, models, telegram):
    other = telegram.private(OTHER)
    await other.ask("/model gpt-oss-120b")
    assert "is now the default" in (await admin.ask("/model default GPT-6 Luna")).text
    await bot.settled()
    await bot.restart()
    assert await answerer(chat, models) == "gpt-6-luna"
    assert await answerer(other, models) == "openai/gpt-oss-120b"
    await admin.ask("/model default reset")
    assert await answerer(chat, models) == SONNET


async def test_an_endpoints_long_model_name_still_has_a_working_button(unstarted, chat, admin, telegram):
    unstarted.use("endpoint")
    bot = await unstarted.start(REMEMBOT_API_MODEL="hf.co/someone/" + "Long-Name-" * 8)
    await chat.ask("/model")
    assert "This chat now uses" in await press(bot, chat, "Long-Name")
    assert not telegram.refusals


async def test_only_a_groups_administrators_change_its_settings(unstarted, telegram):
    await unstarted.start(REMEMBOT_ALLOWED_USERS="*")
    group = telegram.group(-42, admins=[ADMIN])
    for command in ("/model gpt-6-luna", "/timezone Hanoi", "/persona Be rude"):
        assert "administrators" in (await group.ask(command, sender=USER)).text
    assert unstarted.sql("SELECT model, timezone, persona FROM chats WHERE id = -42") == [(None, None, None)]
    assert "Luna" in (await group.ask("/model gpt-6-luna", sender=ADMIN)).text


async def test_a_persona_is_set_shown_and_reset_to_the_operators(unstarted, chat, admin, models):
    await unstarted.start(REMEMBOT_PERSONA="Be formal.")
    await chat.ask("/persona Talk like a pirate.\nAlways.")
    assert "Talk like a pirate.\nAlways." in (await chat.ask("/persona")).text
    assert "4,000 characters" in (await chat.ask("/persona " + "x" * 4001)).text

    async def system(chat):
        await chat.ask("hi")
        return turns(models)[-1].messages[0].text

    assert (await system(chat)).endswith("Talk like a pirate.\nAlways.")
    assert (await system(admin)).endswith("Be formal.")
    await chat.ask("/persona reset")
    assert (await system(chat)).endswith("Be formal.")


async def test_the_chats_zone_dates_prompts_history_and_facts(unstarted, chat, models):
    bot = await unstarted.start(REMEMBOT_TIMEZONE="Lisbon")
    assert "Europe/Lisbon" in (await chat.ask("/timezone")).text
    assert "don't know a time zone" in (await chat.ask("/timezone Atlantis")).text
    assert "Asia/Ho_Chi_Minh" in (await chat.ask("/timezone hanoi")).text

    night = datetime(2026, 3, 5, 1, 30, tzinfo=ZoneInfo("Asia/Ho_Chi_Minh")).timestamp()
    await chat.ask("my exam is tomorrow", date=night)
    await chat.ask("when is it?")
    assert "[Thu 2026-03-05 01:30] my exam is tomorrow" in turns(models)[-1].text
    assert re.fullmatch(r"\[Now: .*, Asia/Ho_Chi_Minh]\nwhen is it\?", turns(models)[-1].last)

    bot.sql("UPDATE messages SET at = ?", night)
    models.script("gpt-oss-120b", save_memory("An exam.", ["An has an exam on 2026-03-06"]))
    await new_session(bot, chat)
    assert "[Thu 2026-03-05 01:30]" in models.calls[-1].text
    assert "[2026-03-05 01:30] An exam." in bot.file(USER, "HISTORY.md").read_text()
    await chat.ask("hi")
    assert "[2026-03-05] An has an exam" in turns(models)[-1].text

    await chat.ask("/timezone reset")
    assert "[2026-03-04 18:30] An exam." in bot.file(USER, "HISTORY.md").read_text()
