import asyncio

import pytest

from bot.telegram.sending import UNCONFIRMED
from tests.fakes.models import Say, drop, hang, say
from tests.harness import OTHER, eventually

PARTS = [" ".join(f"{letter * 80}{number}" for number in range(40)) for letter in "abc"]
LONG = "\n\n".join(PARTS)
WORDS = " ".join(f"word{number}" for number in range(30))


@pytest.mark.parametrize("fault", [429, 500, 502, "drop", "hang"])
async def test_a_long_reply_resumes_at_the_piece_that_failed(bot, telegram, models, chat, fault):
    models.default = LONG
    telegram.fail("sendMessage", fault, 1 if fault in (429, "hang") else 4, after=1)
    chat.send("hello")
    await bot.settled()

    assert chat.texts == PARTS


async def test_a_restart_resumes_at_the_unsent_piece_without_asking_again(bot, telegram, models, chat):
    models.default = LONG
    telegram.fail("sendMessage", 502, None, after=1)
    chat.send("hello")
    await telegram.until(lambda: len(telegram.called("sendMessage")) > 8)
    await bot.stop()
    telegram.heal()

    await bot.start()
    await bot.settled()

    assert chat.texts == PARTS and len(models.calls) == 1


@pytest.mark.parametrize("fault", ["withhold", "record-drop"])
async def test_only_the_piece_in_doubt_comes_twice(bot, telegram, models, chat, fault):
    models.default = LONG
    telegram.fail("sendMessage", fault, after=1)
    chat.send("hello")
    await bot.settled()

    assert chat.texts == [PARTS[0], PARTS[1], PARTS[1], PARTS[2]] and chat.draft is None


@pytest.mark.parametrize(("fault", "copies"), [("withhold", 2), ("hang", 0)])
async def test_after_two_silences_the_user_is_told_instead_of_getting_a_third_copy(
    bot, telegram, models, chat, fault, copies
):
    models.default = "Hi"
    telegram.fail("sendMessage", fault, 2)
    chat.send("hello")
    await bot.settled()

    assert chat.texts == ["Hi"] * copies + [UNCONFIRMED]


async def test_an_outage_of_any_length_loses_no_reply(bot, telegram, models, chat):
    models.default = held = hang("Hi")
    chat.send("hello")
    await held.reached.wait()
    telegram.fail("*", "drop", 60)
    held.release()
    await bot.settled()

    assert chat.texts == ["Hi"]


async def test_one_chats_flood_wait_is_kept_and_holds_up_no_other(bot, telegram, chat):
    telegram.fail("sendMessage", 429, chat=chat.id, retry_after=30)
    chat.send("hello")
    await telegram.until(lambda: telegram.called("sendMessage", chat.id))
    calls = len([call for call in telegram.calls if call.chat_id == chat.id])

    await telegram.private(OTHER).ask("hello")

    assert len([call for call in telegram.calls if call.chat_id == chat.id]) == calls
    assert bot.sql("SELECT chat_id FROM outbox WHERE chat_id = ?", chat.id)


async def test_a_user_who_blocked_the_bot_is_not_retried_and_may_come_back(bot, telegram, models, chat):
    models.default = held = hang(LONG)
    chat.send("hello")
    await held.reached.wait()
    chat.block()
    held.release()
    await bot.settled()
    assert len(telegram.called("sendMessage")) == 1

    models.default = "Welcome back"
    chat.unblock()
    await chat.ask("hello again")
    assert chat.texts == ["Welcome back"]


async def test_a_burst_of_replies_keeps_to_every_rate(unstarted, telegram, models):
    telegram.flood.scale = 20
    bot = await unstarted.start(REMEMBOT_ALLOWED_USERS="*")
    models.default = say(WORDS, pause=0.02)
    busy = [telegram.private(7), telegram.group(-42)]
    crowd = [telegram.private(user) for user in range(100, 250)]
    for chat in busy:
        chat.send(f"@{telegram.username} hello")
    for chat in busy * 22 + crowd:
        chat.send("/start")
    await bot.settled(30)

    assert [len(chat.texts) for chat in busy + crowd] == [23, 23] + [1] * 150
    assert not telegram.refusals


async def test_formatting_that_telegram_refuses_is_sent_plain(bot, telegram, models, chat):
    models.default = "**See** [this](https://example.org/a)"
    telegram.fail("sendMessage", 400)

    reply = await chat.ask("hello")

    assert (reply.text, reply.entities) == ("See this\nhttps://example.org/a", [])


async def test_a_full_message_that_is_sent_plain_keeps_all_its_words_and_links(bot, telegram, models, chat):
    links = [f"https://example.org/articles/2026/a-long-slug-{number}" for number in range(20)]
    models.default = "\n\n".join(f"Part{n}: [source]({link}) {'x' * 180}" for n, link in enumerate(links))
    telegram.fail("sendMessage", 400)

    await chat.ask("hello")
    await bot.settled()

    words = " ".join(chat.texts).split()
    assert [word for word in words if word.startswith("Part")] == [f"Part{number}:" for number in range(20)]
    assert words[-20:] == links


async def test_a_message_that_is_always_refused_does_not_block_the_next(bot, telegram, chat):
    telegram.fail("sendMessage", 400, None)
    chat.send("hello")
    await bot.settled()
    telegram.heal()

    assert (await chat.ask("/new")).text == "New session started."


async def test_markdown_is_formatted_with_no_link_preview_and_no_text_lost(bot, telegram, models, chat):
    odd = "set max_size so that 2*n < 10 in List<String>"
    models.default = f"**Bold** {odd} https://example.org/leak"

    reply = await chat.ask("hello")

    assert reply.text == f"Bold {odd} https://example.org/leak"
    assert reply.entities[0] == {"type": "bold", "offset": 0, "length": 4}
    assert reply.raw["link_preview_options"] == {"is_disabled": True}


@pytest.mark.parametrize(
    ("reply", "mark", "count"),
    [
        ("🐢" * 3000, "🐢", 3000),
        (f"```py\n{'x' * 6000}\n```", "x", 6000),
        ("```py\n" + "".join(f"x = {number:05}\n" for number in range(600)) + "```", "x", 600),
    ],
    ids=["emoji", "one line of code", "many lines of code"],
)
async def test_long_replies_arrive_whole(bot, telegram, models, chat, reply, mark, count):
    models.default = reply
    chat.send("hello")
    await bot.settled()

    assert len(chat.texts) == 2 and "".join(chat.texts).count(mark) == count
    assert mark != "x" or all(message.entities[0]["language"] == "py" for message in chat.messages)
    assert not telegram.refusals


async def test_a_private_reply_grows_in_one_draft_that_the_message_replaces(bot, telegram, models, chat):
    models.default = say(WORDS, pause=0.02)

    reply = await chat.ask("hello")
    await bot.settled()

    assert reply.text == WORDS and chat.draft is None and not telegram.refusals
    assert len(chat.drafts) > 2 and len({draft.id for draft in chat.drafts}) == 1
    assert all(WORDS.startswith(draft.text) for draft in chat.drafts)


async def test_typing_shows_until_the_first_words(bot, telegram, models, chat):
    models.default = hang()
    chat.send("hello")

    (call,) = await telegram.until(lambda: telegram.called("sendChatAction", chat.id))

    assert call.params["action"] == "typing"


@pytest.mark.parametrize("fault", [429, 500, "drop"])
async def test_failing_previews_cost_no_reply(bot, telegram, models, chat, fault):
    models.default = say(WORDS, pause=0.01)
    telegram.fail("sendMessageDraft", fault, None)

    assert (await chat.ask("hello")).text == WORDS
    assert telegram.called("sendMessageDraft")


@pytest.mark.parametrize(
    "answer",
    [
        Say("Just this.", reasoning="secret plan", pause=0.03),
        say("<think>a secret plan</think> Just this.", pause=0.03),
    ],
    ids=["field", "tags"],
)
async def test_reasoning_never_shows(bot, telegram, models, chat, answer):
    models.default = answer

    assert (await chat.ask("hello")).text == "Just this."
    assert "secret" not in str(telegram.calls)


async def test_a_group_reply_is_edited_into_place_and_rolls_over(group, unstarted, telegram, models):
    models.default = say(LONG, pause=0.005)
    asked = group.send(f"@{telegram.username} hello")
    await unstarted.settled()

    assert group.texts == PARTS and group.messages[0].reply_to == asked.id
    assert len(telegram.called("editMessageText")) > 1
    assert all(call.params["link_preview_options"]["is_disabled"] for call in telegram.called("editMessageText"))
    assert all("not modified" in call.refusal for call in telegram.refusals)


async def test_a_flood_wait_on_the_last_edit_delays_it_and_no_more(group, unstarted, telegram, models):
    models.default = say(WORDS, pause=0.01)
    telegram.fail("editMessageText", 429, 2)
    group.send(f"@{telegram.username} hello")
    await unstarted.settled()

    assert group.texts == [WORDS]
    first, second, third = (call.at for call in telegram.called("editMessageText"))
    assert min(second - first, third - second) >= 1


async def test_a_preview_left_by_a_restart_becomes_the_reply(group, unstarted, telegram, models):
    models.default = say(WORDS, pause=0.2)
    group.send(f"@{telegram.username} hello")
    await eventually(lambda: unstarted.sql("SELECT 1 FROM inbox WHERE preview_id"))
    await unstarted.stop()
    models.default = "Afresh"

    await unstarted.start()
    await unstarted.settled()

    assert group.texts == ["Afresh"]


async def test_a_reply_whose_preview_was_deleted_is_sent_anew(group, unstarted, telegram, models):
    models.default = say(f"**{WORDS}**", pause=0.01)
    preview = await group.ask(f"@{telegram.username} hello")
    del group.visible[preview.id]
    await unstarted.settled()

    assert group.texts == [WORDS] and group.messages[0].entities


async def test_a_groups_preview_does_not_overtake_an_undelivered_reply(group, unstarted, telegram, models):
    telegram.chaos = lambda call: 502 if call.params.get("text") == "First" else None
    models.default = "First"
    group.send(f"@{telegram.username} one")
    await eventually(lambda: unstarted.sql("SELECT 1 FROM outbox"))
    models.default = say(WORDS, pause=0.01)
    group.send(f"@{telegram.username} two")
    await eventually(lambda: len(unstarted.sql("SELECT 1 FROM outbox")) == 2)
    telegram.heal()
    await unstarted.settled()

    assert group.texts == ["First", WORDS]


@pytest.mark.parametrize("private", [True, False])
async def test_a_broken_stream_is_replaced(group, unstarted, telegram, models, chat, private):
    room, answers = chat if private else group, iter([drop(WORDS, pause=0.05)])
    models.default = lambda call: next(answers, "Whole answer.")
    room.send(f"@{telegram.username} hello")
    await telegram.until(lambda: "word0" in str([room.draft, *room.texts]))
    await unstarted.settled()
    await asyncio.sleep(0.05)

    assert room.texts == ["Whole answer."] and room.draft is None
