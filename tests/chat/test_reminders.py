import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from bot import reminders
from tests.chat.steps import SONNET, press, remind
from tests.fakes.models import call_tool, empty, hang
from tests.harness import ADMIN, OTHER, USER


def due(bot):
    return [at for (at,) in bot.sql("SELECT due_at FROM reminders ORDER BY id")]


async def let_pass(bot, until):
    await bot.app.database.write(reminders.fire, bot.app.settings, until)
    bot.app.outgoing.set()
    await bot.settled()


async def test_code_confirms_the_stored_time_and_the_reminder_arrives_after_a_restart(bot, chat, models):
    await chat.ask("/timezone Hanoi")
    models.script(SONNET, remind("Call *Mai*"), "I will, at noon.")
    reply = await chat.ask("Remind me the day after tomorrow at 9")
    local = datetime.fromtimestamp(due(bot)[0], ZoneInfo("Asia/Ho_Chi_Minh"))
    assert local.hour == 9
    assert reply.text.endswith(f"Reminder set for {local:%a %Y-%m-%d} 09:00 (Asia/Ho_Chi_Minh): Call *Mai*")

    await bot.settled()
    await bot.stop()
    soon = datetime.now(local.tzinfo).replace(tzinfo=None, microsecond=0)
    bot.sql("UPDATE reminders SET start = ?, due_at = ?", soon.isoformat(), time.time())
    await bot.start()
    assert (await chat.reply()).text == "⏰ Call *Mai*"
    assert not due(bot)


async def test_missed_occurrences_arrive_once_marked_late(bot, chat, models):
    models.script(SONNET, remind(repeat="FREQ=DAILY"))
    assert "/timezone" in (await chat.ask("Every day at 9")).text
    await bot.settled()
    await bot.stop()
    missed = datetime.fromtimestamp(due(bot)[0], UTC) - timedelta(days=7)
    bot.sql("UPDATE reminders SET start = ?, due_at = ?", f"{missed:%Y-%m-%dT%H:%M}", missed.timestamp())

    await bot.start()

    assert (await chat.reply()).text == f"⏰ Call Mai\n(Late: this was due {missed:%a %Y-%m-%d} 09:00.)"
    assert 0 < due(bot)[0] - time.time() <= 86400


async def test_every_weekday_at_8_stays_at_8_when_the_clocks_change(bot, chat, models):
    await chat.ask("/timezone Berlin")
    every = "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR"
    models.script(SONNET, call_tool("set_reminder", text="Pills", when="2060-03-26T08:00", repeat=every))
    assert "then every weekday" in (await chat.ask("Every weekday at 8")).text
    times = []
    for _ in range(3):
        times.append(f"{datetime.fromtimestamp(due(bot)[0], UTC):%a %H:%M}")
        await let_pass(bot, due(bot)[0])
    assert times == ["Fri 07:00", "Mon 06:00", "Tue 06:00"]
    assert chat.texts.count("⏰ Pills") == 3


async def test_a_model_is_told_what_is_wrong_and_may_correct_it(bot, chat, models):
    models.script(SONNET, remind(days=-1), remind(repeat="sometimes"), remind(""), remind())
    assert "Reminder set" in (await chat.ask("Remind me")).text
    assert [call.last.split()[:2] for call in models.calls[1:4]] == [
        ["Error:", "`when`"],
        ["Error:", "`repeat`"],
        ["Error:", "text"],
    ]
    assert len(due(bot)) == 1


async def test_neither_a_replay_nor_retry_sets_a_reminder_twice(bot, chat, models):
    models.script(SONNET, remind("Call Mai"), cut := hang(), remind("Phone Mai"), remind("Phone Mai"), "Yes.")
    chat.send("Remind me to call Mai")
    await cut.reached.wait()
    await bot.restart()
    assert (await chat.reply()).text.count("Reminder set") == 1

    models.script(SONNET, remind("Ring Mai"))
    assert "/reminders" in (await chat.ask("/retry")).text
    assert bot.sql("SELECT text FROM reminders") == [("Phone Mai",)]


async def test_a_reminder_is_confirmed_even_if_no_model_finishes_the_reply(bot, chat, models):
    models.default = empty()
    models.script(SONNET, remind())
    text = (await chat.ask("Remind me")).text
    assert text.startswith("⏰ Reminder set")
    assert text.endswith("No model could finish the reply.")


async def test_reminders_are_listed_in_pages_limited_and_cancelled(bot, chat, models, telegram, monkeypatch):
    monkeypatch.setattr(reminders, "PER_CHAT", 9)
    assert "No reminders" in (await chat.ask("/reminders")).text
    calls = remind()
    calls.calls = tuple(remind(f"Task {n}", days=2 + n).calls[0] for n in range(10))
    models.script(SONNET, calls)
    text = (await chat.ask("Remind me of it all")).text
    assert "No reminder was set: this chat has 9" in text
    assert text.count("Not on UTC?") == 1

    assert "Page 1 of 2" in (await chat.ask("/reminders")).text
    assert "9. Task 8" in await press(bot, chat, "Next")
    button = chat.messages[-1].buttons["Cancel 9. Task 8"]
    other = telegram.private(OTHER)
    await other.ask("/reminders")
    assert "gone already" in await press(bot, other, data=button)
    assert (await press(bot, chat, data=button)).startswith("Cancelled: Task 8")
    assert len(due(bot)) == 8
    assert not telegram.refusals


async def test_a_groups_reminder_returns_to_its_topic_and_is_its_owners_to_cancel(unstarted, models, telegram):
    bot = await unstarted.start(REMEMBOT_ALLOWED_USERS="*")
    group = telegram.group(-10042, admins=[ADMIN], forum=True)
    models.script(SONNET, remind(repeat="FREQ=DAILY"))
    await group.ask(f"@{telegram.username} remind us", sender=USER, topic=70)
    await bot.settled()
    await let_pass(bot, due(bot)[0])
    assert (group.messages[-1].text, group.messages[-1].topic) == ("⏰ Call Mai", 70)

    await group.ask("/reminders", sender=OTHER)
    assert "administrators" in await press(bot, group, "Cancel 1", sender=OTHER)
    assert due(bot)
    await press(bot, group, "Cancel 1", sender=USER)
    assert not due(bot)
