import base64
import json

from bot.turn.turn import PICTURE_REPLIES
from tests.chat.steps import SONNET, new_session, spend, stored, turns
from tests.fakes.models import USUAL_TEXT, error, hang
from tests.harness import eventually
from tests.samples import jpeg, ogg

WHISPER = "whisper-large-v3-turbo"
RED, GREEN, BLUE = map(jpeg, ("red", "green", "blue"))


def seen(call):
    return [base64.b64decode(image) for image in call.images]


async def test_voice_audio_and_video_notes_are_answered_and_remembered_as_text(bot, chat, models):
    for send, words in ((chat.voice, "I keep bees"), (chat.audio, "Tôi ở Huế"), (chat.video_note, "Wave")):
        models.script(WHISPER, words)
        send(ogg(), duration=60)
        assert (await chat.reply()).text == USUAL_TEXT
        assert models.calls[-2].body["file"] == ogg()
        assert models.calls[-1].last.endswith(f"]\n[voice] {words}")
    assert bot.sql("SELECT cost > 0 FROM spending WHERE purpose = 'speech' AND user_id = 7") == [(1,)]
    await new_session(bot, chat)

    models.script(WHISPER, "How tall is Everest?", "What about my bees?")
    for relevant in (False, True):
        chat.voice(ogg())
        await chat.reply()
        assert ("I keep bees" in models.calls[-1].last) == relevant
    assert not models.refused


async def test_openai_listens_when_groq_cannot(bot, chat, models):
    models.script(WHISPER, error(401))
    models.script("gpt-transcribe", "I keep bees")
    chat.voice(ogg())
    await chat.reply()
    assert stored(bot)[0] == ("user", "[voice] I keep bees")


async def test_without_a_speech_key_the_bot_says_which_it_needs(unstarted, chat, models):
    unstarted.use("anthropic")
    await unstarted.start()
    chat.voice(ogg())
    assert "GROQ_API_KEY or OPENAI_API_KEY" in (await chat.reply()).text
    assert not models.calls


async def test_a_recording_that_cannot_be_heard_is_said_not_to_be_kept(bot, chat, models, telegram):
    async def refused(why):
        text = (await chat.reply()).text
        assert why in text
        assert text.endswith("Not read or kept: recording.")

    chat.voice(ogg(), duration=3601)
    await refused("60 minutes")
    chat.voice(ogg(), size=21 * 2**20)
    await refused("20 MB")
    telegram.fail("getFile", 400)
    chat.voice(ogg())
    await refused("Telegram did not give me")
    models.script(WHISPER, " ")
    chat.voice(ogg())
    await refused("no words")
    chat.audio(b"...", name="song.wma")
    await refused("cannot play")

    models.default = slow = hang()
    chat.voice(ogg())
    await slow.reached.wait()
    chat.send("/stop")
    await refused("Stopped.")
    models.default = error(429, retry_after=600)
    chat.voice(ogg())
    await refused("again later")
    spend(bot, 1)
    chat.voice(ogg())
    await refused("daily budget")
    assert not stored(bot)
    assert not turns(models)


async def test_an_album_with_a_late_download_is_one_turn_of_bytes(bot, chat, models, telegram):
    telegram.fail("download", 429, after=2, retry_after=2)
    chat.album([RED, GREEN, BLUE], caption="Which is best?")
    await chat.reply()
    await bot.settled()

    (call,) = models.calls
    assert chat.texts == [USUAL_TEXT]
    assert seen(call) == [RED, GREEN, BLUE]
    assert "Which is best?" in call.last
    assert telegram.token not in json.dumps(call.body)
    assert not bot.files_holding(call.images[0][:60]) + bot.files_holding("JFIF")


async def test_follow_ups_see_the_picture_for_a_while_and_later_sessions_recall_it(bot, chat, models):
    models.script(SONNET, "A red tandem bicycle by a canal.")
    chat.photo(RED)
    await chat.reply()
    assert "what each new picture shows" in models.calls[-1].last
    await bot.settled()
    await bot.restart()
    for _ in range(PICTURE_REPLIES):
        await chat.ask("And on the left?")
    assert [seen(call) for call in models.calls] == [[RED]] * PICTURE_REPLIES + [[]]

    await new_session(bot, chat)
    await chat.ask("Where was the tandem?")
    assert "by a canal" in models.calls[-1].last
    assert not models.calls[-1].images


async def test_a_model_that_can_see_stands_in_and_its_outage_blocks_no_follow_up(unstarted, chat, models):
    unstarted.use("groq")
    await unstarted.start()
    chat.photo(RED)
    assert "Answered by Qwen 3.8 27B: GPT-OSS 120B cannot see pictures." in (await chat.reply()).text
    models.always("qwen3.8-27b", error(429, retry_after=600))
    assert (await chat.ask("Thanks. What is 2 + 2?")).text == USUAL_TEXT

    chat.album([GREEN, BLUE])
    assert "I have kept your message" in (await chat.reply()).text
    models.always("qwen3.8-27b", None)
    await chat.ask("/retry")
    assert seen(models.calls[-1]) == [RED, GREEN, BLUE]


async def test_a_picture_that_every_model_refuses_does_not_block_the_chat(bot, chat, models):
    models.default = lambda call: error(400, "Could not process image") if call.images else None
    chat.document(b"not really", name="broken.png", mime_type="image/png")
    assert "could not see what you sent" in (await chat.reply()).text
    assert "You cannot see the photos" in models.calls[-1].last
    assert (await chat.ask("Never mind")).text.startswith(USUAL_TEXT)


async def test_a_text_only_bot_declines_an_album_once(unstarted, chat, models):
    unstarted.use("groq")
    unstarted.data.mkdir()
    (unstarted.data / "models.toml").write_text('[models."qwen3.8-27b"]\nvision = false')
    bot = await unstarted.start()
    chat.album([RED, GREEN, BLUE])
    await bot.settled()
    (text,) = chat.texts
    assert text.count("can see pictures") == 1
    assert text.endswith("Not read or kept: photo (×3).")
    assert not models.calls


async def test_a_failed_download_spoils_no_other_picture(bot, chat, models, telegram):
    telegram.fail("getFile", 400)
    chat.photo(RED)
    assert (await chat.reply()).text.endswith("Not read or kept: photo.")
    assert not stored(bot)
    chat.photo(GREEN)
    await chat.reply()

    telegram.fail("getFile", 400, after=1)
    chat.photo(BLUE)
    assert (await chat.reply()).text == USUAL_TEXT
    assert [seen(call) for call in models.calls] == [[GREEN], [BLUE]]


async def test_pictures_past_the_tenth_are_not_taken(bot, chat, models):
    for _ in range(12):
        chat.photo(RED, forwarded_from="Mai")
    assert (await chat.reply()).text.endswith("Not read or kept: photo (×2).")
    assert len(models.calls[-1].images) == 10


async def test_a_photo_is_kept_over_budget_and_after_stop_unless_it_had_not_arrived(bot, chat, models, telegram):
    spend(bot, 1)
    chat.photo(RED)
    assert "I have kept your message" in (await chat.reply()).text
    spend(bot, 0)
    models.script(SONNET, slow := hang())
    chat.photo(GREEN)
    await slow.reached.wait()
    assert (await chat.ask("/stop")).text == "Stopped."

    telegram.fail("download", "hang")
    chat.photo(BLUE)
    await eventually(lambda: telegram.called("download")[-1].fault)
    assert (await chat.ask("/stop")).text == "Stopped.\nNot read or kept: photo."
    await chat.ask("/retry")
    assert seen(models.calls[-1]) == [RED, GREEN]


async def test_the_words_sent_with_a_video_are_still_answered(bot, chat, models):
    chat.sticker()
    assert "I cannot read stickers" in (await chat.reply()).text
    video = {"file_id": "v", "file_unique_id": "v", "width": 1, "height": 1, "duration": 1}
    chat.post(video=video, caption="My flight is on Friday")
    assert (await chat.reply()).text.startswith(f"{USUAL_TEXT}\n\nI cannot read videos")
    assert models.calls[-1].last.endswith("you cannot read: videos]\nMy flight is on Friday")


async def test_a_recording_that_is_replied_to_stays_its_speakers(unstarted, telegram, models):
    await unstarted.start(REMEMBOT_ALLOWED_USERS="-42")
    group = telegram.group(-42)
    telegram.user(8, "Mai")
    models.script(WHISPER, "I am moving to Graz")
    recording = group.voice(ogg(), sender=8)

    await group.ask(f"@{telegram.username} what does this say?", sender=7, reply_to=recording)

    quoted, _, own = models.calls[-1].last.partition("</quoted>")
    assert '<quoted author="Mai">' in quoted and "I am moving to Graz" in quoted
    assert "what does this say?" in own and "Graz" not in own
