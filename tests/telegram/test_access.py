import re
import time

import pytest

from bot import access
from bot.mail import intake
from tests.fakes.models import hang
from tests.harness import ADMIN, OTHER, USER

pytestmark = pytest.mark.usefixtures("echo")

BOT = "@remembot_test_bot"


@pytest.fixture
def stranger(telegram):
    return telegram.private(20, name="Bo")


async def test_a_stranger_is_told_once_reaches_no_model_and_leaves_no_text(bot, models, stranger, admin):
    stranger.edit(stranger.send("zebra"), "zebras")
    stranger.send("/new")
    await bot.settled()
    await bot.restart()
    stranger.send("zebra again")
    await bot.settled()

    (told,), (request,) = stranger.texts, admin.messages
    assert told.startswith("This bot is private.")
    assert (request.text, list(request.buttons)) == ("Bo (user 20) wants to use this bot.", ["Allow", "Deny"])
    assert not models.calls and not bot.files_holding("zebra")


async def test_allow_lets_a_stranger_in_and_revoke_shuts_them_out(bot, telegram, stranger, admin):
    await stranger.ask("hello")
    await admin.reply()
    await telegram.answer(admin.press("Allow"))
    assert "You can use this bot now" in (await stranger.reply()).text
    assert (await stranger.ask("hello")).text == "Re: hello"
    assert admin.texts == ["Bo (user 20) may now use this bot."] and not admin.messages[0].buttons

    listing = await admin.ask("/users")
    assert "Bo (user 20): allowed" in listing.text and "(user 1): admin" in listing.text
    admin.press("Revoke Bo")
    await bot.settled()
    stranger.send("still there?")
    await bot.settled()

    assert stranger.texts[-1] == "Re: hello"
    assert "Bo (user 20): denied" in (await admin.ask("/users")).text


async def test_deny_is_silent_and_final(bot, stranger, admin):
    await stranger.ask("hello")
    await admin.reply()
    admin.press("Deny")
    await bot.settled()
    stranger.send("please")
    await bot.settled()

    assert len(stranger.texts) == len(admin.texts) == 1


async def test_only_admins_decide_and_only_in_private(group, unstarted, chat, stranger):
    await stranger.ask("hello")
    stranger.press(data="users allow 20")
    assert "admins" in (await chat.ask("/users allow 20")).text
    chat.press(data="users allow 20")
    assert "private chat" in (await group.ask("/users", sender=ADMIN)).text
    await unstarted.settled()

    assert unstarted.sql("SELECT id, state FROM access") == [(20, "asked")]


@pytest.mark.parametrize(
    ("command", "answer"),
    [
        ("/users allow", "Add the numeric id"),
        ("/users allow @bo", "Add the numeric id"),
        ("/users revoke " + "9" * 30, "Add the numeric id"),
        (f"/users revoke {ADMIN}", "is an admin"),
        ("/users ALLOW 555", "may now use"),
        ("/users 99", "(user 7): allowed"),
    ],
)
async def test_users_takes_what_people_type(bot, admin, command, answer):
    assert answer in (await admin.ask(command)).text
    await bot.settled()


async def test_a_revocation_outranks_the_settings(unstarted, chat, admin, stranger):
    bot = await unstarted.start(REMEMBOT_ALLOWED_USERS="*")
    await admin.ask(f"/users revoke {USER}")
    chat.send("hello")

    assert (await stranger.ask("hello")).text == "Re: hello"
    await bot.settled()
    assert not chat.texts


async def test_a_flood_of_strangers_floods_nobody(bot, telegram, chat, admin):
    crowd = [telegram.private(user) for user in range(1000, 1250)]
    for stranger in crowd:
        stranger.send("hello")

    assert (await chat.ask("hello")).text == "Re: hello"
    await bot.settled()
    assert sum(len(stranger.texts) for stranger in crowd) == access.STRANGERS_PER_HOUR
    assert len(admin.texts) == access.ASKS_PER_HOUR and "/users" in admin.texts[-1]
    listing = await admin.ask("/users")
    admin.press("Next")
    await bot.settled()
    assert "Page 2 of 21" in listing.text and not telegram.refusals


async def test_allowing_a_group_admits_its_members_there_only(bot, telegram, stranger, admin):
    group = telegram.group(-55, "Choir")
    group.add_bot(sender=20)
    group.send(f"{BOT} hello", sender=20)
    await bot.settled()
    (told,), (request,) = group.texts, admin.texts
    assert "private" in told and request.startswith("Choir (group -55) wants to use this bot.")

    admin.press("Allow")
    await bot.settled()

    assert "Mention me" in group.texts[-1]
    assert (await group.ask(f"{BOT} hello", sender=20)).text.startswith("Re:")
    assert "private" in (await stranger.ask("hello")).text


async def test_a_group_that_is_made_with_the_bot_in_it_asks_too(bot, telegram, admin):
    telegram.group(-55, "Choir").post(group_chat_created=True)

    assert (await admin.reply()).text.startswith("Choir (group -55) wants")


async def test_an_allowed_user_does_not_open_a_group(bot, telegram, models):
    assert "private" in (await telegram.group(-55).ask(f"{BOT} hello", sender=USER)).text
    assert not models.calls


async def test_the_printed_link_makes_one_admin_once(unstarted, capsys, telegram, stranger):
    bot, late = await unstarted.start(REMEMBOT_ADMINS=None), telegram.private(21)
    (code,) = re.findall(rf"https://t.me/{telegram.username}\?start=([\w-]{{20,64}})\n", capsys.readouterr().out)
    assert "private" in (await stranger.ask(f"/start {code[:-1]}é")).text

    assert "now this bot's admin" in (await stranger.ask(f"/start {code}")).text
    assert "private" in (await late.ask(f"/start {code}")).text
    await bot.settled()
    await bot.restart()

    assert "?start=" not in capsys.readouterr().out
    assert "(user 21): waiting" in (await stranger.ask("/users")).text
    assert "is an admin" in (await stranger.ask("/users revoke 20")).text


async def test_past_the_rate_comes_one_refusal_and_admins_are_exempt(unstarted, telegram, chat, admin):
    bot, now = await unstarted.start(REMEMBOT_MESSAGES_PER_MINUTE=3), time.time()
    sent = [chat.send("/start", date=now) for _ in range(8)]
    for _ in range(8):
        admin.send("/start")
    await bot.settled()

    (refusal,) = [message for message in chat.messages if "more than 3 messages" in message.text]
    assert refusal.reply_to == sent[3].id
    assert (len(chat.texts), len(admin.texts)) == (4, 8)
    assert (await telegram.private(OTHER).ask("hello")).text == "Re: hello"
    assert (await chat.ask("hello", date=now + 60)).text == "Re: hello"


async def test_a_backlog_is_not_punished(unstarted, chat):
    for age in range(200, 0, -20):
        chat.send("/start", date=time.time() - age)
    bot = await unstarted.start(REMEMBOT_MESSAGES_PER_MINUTE=3)
    await bot.settled()

    assert [text[:6] for text in chat.texts] == ["Hello!"] * 10


async def test_a_flood_of_stops_is_limited_too(unstarted, chat):
    bot, now = await unstarted.start(REMEMBOT_MESSAGES_PER_MINUTE=3), time.time()
    for _ in range(20):
        chat.send("/stop", date=now)
    await bot.settled()

    assert len(chat.texts) == 4


async def test_a_full_queue_refuses_more_but_takes_new_and_stop(bot, models, admin):
    models.default = held = hang()
    admin.send("first")
    await held.reached.wait()
    now = time.time()
    sent = [admin.send(f"more {number}", date=now) for number in range(intake.QUEUE_LIMIT + 5)]

    refusal = await admin.reply()
    assert "300 messages are already waiting" in refusal.text
    assert refusal.reply_to == sent[intake.QUEUE_LIMIT - 1].id
    assert (await admin.ask("/new")).text == "New session started."
    assert (await admin.ask("/stop")).text == "Stopped."
