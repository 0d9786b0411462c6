import pytest

from tests.fakes.models import hang, save_memory, say
from tests.harness import eventually

pytestmark = pytest.mark.usefixtures("echo")

BOT = "@remembot_test_bot"
NEW_ID = -10042
WORDS = " ".join(f"word{number}" for number in range(40))


@pytest.fixture
def bot(group, unstarted):
    return unstarted


async def test_a_mention_a_reply_and_a_command_are_answered_with_the_speaker_known(bot, group, models):
    first = await group.ask(f"🐢 {BOT.upper()} hello")
    await bot.settled()
    await group.ask("and me?", reply_to=first, sender=20)
    await bot.settled()

    assert f"An (user 7): 🐢 {BOT.upper()} hello" in models.calls[-1].text
    assert "Bo (user 20): <quoted" in models.calls[-1].last
    for command in ("/new", f"/new{BOT}"):
        assert (await group.ask(command, sender=20)).text == "New session started."


async def test_the_rest_is_neither_answered_nor_stored(bot, group, telegram, models):
    idle = group.send("zebra one")
    group.send("zebra two", reply_to=idle, sender=20)
    group.edit(idle, "zebra three")
    for text in (f"{BOT}2 zebra", "/new@other_bot zebra", "/weather zebra", f"zebra{BOT}"):
        group.send(text)
    group.sticker()
    telegram.user(99, is_bot=True)
    group.send(f"{BOT} zebra", sender=99)
    await bot.settled()

    assert not group.texts and not models.calls
    assert not bot.files_holding("zebra") and not bot.sql("SELECT * FROM seen_updates")


async def test_a_paste_stays_whole_when_someone_else_speaks_in_the_middle(bot, group, telegram, models):
    group.send(f"{BOT} {'a' * 2700}")
    await telegram.polled()
    group.send(f"{BOT} me too", sender=20)
    group.send("not for the bot", sender=20)
    await telegram.polled()
    group.send("the end")
    await bot.settled()

    assert group.texts == ["Re: An (user 7): the end", f"Re: Bo (user 20): {BOT} me too"]
    assert "a" * 2700 in models.calls[0].last


async def test_stop_spares_what_others_have_queued(bot, group, models):
    usual, models.default = models.default, (held := hang())
    group.send(f"{BOT} one")
    await held.reached.wait()
    models.default = usual
    group.send(f"{BOT} two", sender=20)
    group.send("/stop")
    await bot.settled()

    assert group.texts == ["Stopped.", f"Re: Bo (user 20): {BOT} two"]


async def test_private_memory_stays_out_of_the_group(bot, group, models, chat):
    await chat.ask("I am job hunting")
    await chat.ask("/remember An is job hunting")
    await group.ask(f"{BOT} any news about me or a job?")

    assert "hunting" not in models.calls[-1].text


@pytest.mark.parametrize("kind", ["forum", "private"])
async def test_each_topic_has_its_own_session_and_replies(bot, telegram, models, chat, kind):
    room = chat if kind == "private" else telegram.group(-1007, forum=True)
    models.default = lambda call: say(WORDS, pause=0.005)
    for topic, word in ((None, "apples"), (707, "pears")):
        room.send(f"{BOT} {word}", topic=topic)
        await bot.settled()
    room.send("/new", topic=808)
    await bot.settled()
    seen = len(telegram.calls)
    room.send(f"{BOT} go on", topic=707)
    await bot.settled()

    assert [message.topic for message in room.messages] == [None, 707, 808, 707]
    session = str([message.text for message in models.calls[-1].messages[1:-1]])
    assert "pears" in session and "apples" not in session
    sends = [call for call in telegram.calls[seen:] if call.method.startswith("send")]
    assert {call.params.get("message_thread_id") for call in sends} == {707}


async def test_an_ordinary_reply_thread_is_no_topic(bot, telegram):
    room = telegram.group(-1007)
    room.send(f"{BOT} this?", reply_to=room.send("a remark", sender=20))
    await bot.settled()

    assert room.texts and not any("message_thread_id" in call.params for call in telegram.calls)


async def test_a_topic_that_the_bot_made_is_not_all_addressed_to_it(bot, telegram):
    room = telegram.group(-1007, forum=True)
    room.send("first", topic=707, sender=telegram.me["id"])
    room.send("chatter", topic=707)
    await bot.settled()

    assert not telegram.called("sendMessage")


async def test_a_reply_to_a_deleted_topic_goes_to_general(bot, telegram, models):
    room = telegram.group(-1007, forum=True)
    models.default = held = hang("Hi")
    room.send(f"{BOT} hello", topic=707)
    await held.reached.wait()
    room.topics.clear()
    held.release()

    assert (await room.reply()).topic is None


@pytest.mark.parametrize(
    "command", ["/wipe", "/forget bees", "/export", "/persona Be rude", "/timezone Hanoi", "/incognito"]
)
async def test_settings_export_and_erasure_are_for_the_groups_administrators(bot, group, command):
    refusal = "Only this group's administrators can do that."
    await group.ask("/remember We keep bees")

    assert (await group.ask(command, sender=20)).text == refusal
    assert (await group.ask(command)).text != refusal
    await bot.settled()
    assert (await group.ask(command, sender=20, sender_chat=group.raw)).text != refusal


@pytest.mark.parametrize("news", ["old first", "new first", "new only", "a refused send"])
async def test_an_upgrade_keeps_memory_session_settings_and_access(bot, group, models, admin, news):
    await group.ask("/remember We keep bees")
    await group.ask("/persona Speak like a pirate")
    await group.ask(f"{BOT} the hive is blue")
    await bot.settled()
    if news == "a refused send":
        group.send("/start")
    new = group.migrate(NEW_ID, notices=news == "old first")
    if news.startswith("new"):
        new.post(migrate_from_chat_id=group.id)
    if news == "new first":
        group.post(migrate_to_chat_id=NEW_ID)
    await bot.settled()

    await new.ask(f"{BOT} what do you know?")
    await bot.settled()

    assert all(known in models.calls[-1].text for known in ("keep bees", "pirate", "hive is blue"))
    assert len(new.texts) == 1 + (news == "a refused send") and not admin.texts
    assert "We keep bees" in bot.file(NEW_ID, "MEMORY.md").read_text()
    assert not bot.file(group.id, "MEMORY.md").exists()


async def test_the_membership_notice_of_an_upgrade_asks_nobody(bot, group, admin):
    new = group.migrate(NEW_ID, notices=False)
    new.status = "left"
    new.set_status("member")
    new.post(migrate_from_chat_id=group.id)
    await bot.settled()

    assert not new.texts and not admin.texts


async def test_what_was_written_before_an_upgrade_may_arrive_after_it(bot, group, admin):
    await group.ask("/start")
    new = group.migrate(NEW_ID)
    await bot.settled()
    await bot.restart()
    group.send(f"{BOT} straggler")
    await bot.settled()
    new.send(f"{BOT} hello")
    await bot.settled()

    assert [text.split()[-1] for text in new.texts] == ["straggler", "hello"] and not admin.texts


async def test_a_message_that_arrives_in_mid_move_is_answered(bot, group, monkeypatch, telegram, admin):
    move = bot.app.memory.move

    async def interrupted(old_id, new_id):
        group.send(f"{BOT} straggler")
        await telegram.polled()
        await move(old_id, new_id)

    monkeypatch.setattr(bot.app.memory, "move", interrupted)
    group.send("/start")
    new = group.migrate(NEW_ID, notices=False)
    await telegram.until(lambda: len(new.texts) == 2)
    await bot.settled()

    assert any("straggler" in text for text in new.texts) and len(new.texts) == 2 and not admin.texts


async def test_a_revoked_supergroup_stays_revoked_when_the_other_notice_comes(bot, group, admin):
    new = group.migrate(NEW_ID, notices=False)
    group.post(migrate_to_chat_id=NEW_ID)
    await admin.ask(f"/users revoke {NEW_ID}")
    new.post(migrate_from_chat_id=group.id)
    new.send(f"{BOT} hello")
    await bot.settled()

    assert not new.texts


@pytest.mark.parametrize("notices", [True, False])
async def test_an_upgrade_in_mid_reply_gives_one_reply_and_overwrites_nothing(bot, group, telegram, models, notices):
    models.default = say(WORDS, pause=0.01)
    group.send(f"{BOT} hello")
    await eventually(lambda: bot.sql("SELECT 1 FROM inbox WHERE preview_id"))
    new = group.migrate(NEW_ID, notices=False)
    for _ in range(3):
        new.add(telegram.me, text="Another message")
    if notices:
        new.post(migrate_from_chat_id=group.id)
        group.post(migrate_to_chat_id=NEW_ID)
    await bot.settled()

    assert new.texts == ["Another message"] * 3 + [WORDS] and new.messages[-1].reply_to is None
    assert bot.sql("SELECT chat_id, role FROM messages") == [(NEW_ID, "user"), (NEW_ID, "assistant")]


async def test_an_upgrade_in_mid_job_saves_once_under_the_new_id(bot, group, telegram, models):
    await group.ask(f"{BOT} we keep bees")
    await bot.settled()
    models.default = held = hang(save_memory("Talked about bees.", ["The family keeps bees"]))
    await group.ask("/new")
    await held.reached.wait()
    group.migrate(NEW_ID)
    await telegram.polled()
    held.release()
    await bot.settled()

    assert (bot.facts(NEW_ID), bot.entries(NEW_ID)) == (["The family keeps bees"], ["Talked about bees."])
    assert not bot.facts(group.id) and not bot.file(group.id, "HISTORY.md").exists()


async def test_a_group_that_asks_and_is_upgraded_can_still_be_allowed(bot, telegram, admin):
    asking = telegram.group(-55)
    asking.add_bot()
    await bot.settled()
    new = asking.migrate(-10055)
    admin.press("Allow")
    await bot.settled()

    assert (await new.ask(f"{BOT} hello")).text.startswith("Re:")
