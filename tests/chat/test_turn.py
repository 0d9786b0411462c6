import pytest

from bot.turn.turn import MAX_STEPS
from tests.chat.steps import SONNET, new_session, stored, turns
from tests.fakes.models import USUAL_TEXT, Say, call_tool, empty, error, hang, save_memory, say
from tests.harness import eventually
from tests.samples import jpeg

SEARCH = Say(None, (("search_memory", '{"query": "bees"}'),), reasoning="Let me look.")


@pytest.mark.parametrize("gateway", ["anthropic", "openai", "gemini", "groq", "deepseek", "xai", "mistral", "endpoint"])
async def test_any_one_key_chats_calls_tools_and_remembers(unstarted, chat, models, gateway):
    unstarted.use(gateway)
    bot = await unstarted.start()
    assert (await chat.ask("hi")).text == USUAL_TEXT
    assert models.calls[0].tools == ["search_memory", "set_reminder"]
    assert models.calls[0].tokens < 1000

    await chat.ask("I keep bees on the roof")
    await new_session(bot, chat)
    assert bot.entries() == ["Talked about a few things."]
    models.script(models.calls[0].model, SEARCH, "On the roof.")
    assert (await chat.ask("Where was it?")).text == "On the roof."
    result = models.calls[-1].messages[-1]
    assert result.role == "tool"
    assert "An: I keep bees on the roof" in result.text
    assert not models.refused


@pytest.mark.parametrize(
    ("first", "second"),
    [(SONNET, "gemini-3.5-flash-lite"), ("gemini-4-hydrogen", "gpt-oss-120b"), ("gpt-oss-120b", "gpt-6-luna")],
)
async def test_another_provider_finishes_a_tool_loop(unstarted, chat, models, first, second):
    gateways = {"claude": "anthropic", "gemini": "gemini", "gpt-os": "groq", "gpt-6-": "openai"}
    unstarted.use(gateways[first[:6]], gateways[second[:6]])
    await unstarted.start(REMEMBOT_DEFAULT_MODEL=first)
    models.default = error(401)
    models.script(first, SEARCH)
    models.script(second, SEARCH, "No bees.")

    reply = await chat.ask("Any bees?")

    assert reply.text.startswith("No bees.\n\nAnswered by ")
    assert [message.role for message in models.calls[-1].messages].count("tool") == 2
    assert not models.refused


async def test_a_model_that_never_stops_calling_tools_is_urged_and_then_stopped(bot, chat, models):
    models.default = SEARCH
    assert f"stopped after {MAX_STEPS} steps" in (await chat.ask("Any bees?")).text
    assert ["Answer now" in call.last for call in models.calls] == [False] * (MAX_STEPS - 1) + [True]
    assert stored(bot) == [("user", "Any bees?")]


@pytest.mark.parametrize(
    "useless", [empty(), "<think>Only thoughts", call_tool("run_shell", command="ls"), call_tool("search_memory", "{")]
)
async def test_a_useless_answer_moves_on_with_a_line_that_is_not_remembered(bot, chat, models, useless):
    models.script(SONNET, useless)
    reply = await chat.ask("hi")
    assert reply.text == f"{USUAL_TEXT}\n\nAnswered by Claude Sonnet 4.6: Claude Sonnet 5.5 was unavailable."
    assert stored(bot) == [("user", "hi"), ("assistant", USUAL_TEXT)]


async def test_a_silent_model_gives_way_to_the_next(unstarted, chat, models):
    unstarted.data.mkdir()
    (unstarted.data / "models.toml").write_text(f'[models."{SONNET}"]\ntime_limit = 1')
    await unstarted.start()
    models.script(SONNET, hang())
    assert "Answered by Claude Sonnet 4.6" in (await chat.ask("hi")).text


async def test_reasoning_is_neither_shown_nor_stored_nor_sent_to_the_next_model(bot, chat, models):
    code = "```\n<think>kept</think>\n```"
    models.script(SONNET, "musing</think>One", say(f"<thought>musing</thought>{code}", reasoning="musing"))
    assert (await chat.ask("a")).text == "One"
    assert (await chat.ask("b")).text == "<think>kept</think>"
    await chat.ask("/model gpt-oss-120b")
    assert (await chat.ask("c")).text == USUAL_TEXT
    assert "musing" not in str(models.calls[-1].body) + str(stored(bot)) + str(chat.drafts)
    assert not models.refused


async def test_when_nothing_answers_the_message_is_kept_for_retry(bot, chat, models):
    models.default = empty()
    assert "I have kept your message" in (await chat.ask("I keep bees")).text
    await chat.ask("and goats")
    assert stored(bot) == [("user", "I keep bees"), ("user", "and goats")]

    models.default = None
    assert (await chat.ask("/retry")).text == USUAL_TEXT
    assert models.calls[-1].last.endswith("]\nI keep bees\nand goats")
    assert not models.refused


async def test_retry_replaces_the_reply_only_with_another(bot, chat, models):
    assert "nothing to retry" in (await chat.ask("/retry")).text
    models.script(SONNET, "Walrus", "Narwhal")
    await chat.ask("Name an animal")
    await chat.ask("/retry")
    assert "Walrus" not in models.calls[-1].text
    models.default = empty()
    await chat.ask("/retry")
    assert stored(bot) == [("user", "Name an animal"), ("assistant", "Narwhal")]


async def test_stop_keeps_the_question_and_what_was_written(bot, chat, models):
    models.script(SONNET, say(" ".join(f"word{n}" for n in range(500)), pause=0.05))
    chat.send("Count")
    await eventually(lambda: any("word" in draft.text for draft in chat.drafts))
    written, _, note = (await chat.ask("/stop")).text.partition("\n\n")
    assert note == "Stopped."
    assert stored(bot) == [("user", "Count"), ("assistant", written)]


async def test_a_cut_off_reply_says_so(bot, chat, models):
    models.script(SONNET, say("It begins", cut_off=True))
    assert "length limit" in (await chat.ask("Tell me")).text


async def test_an_edit_corrects_the_message_without_a_reply(bot, chat, models):
    message = chat.send("I live in Prto")
    await chat.reply()
    chat.edit(message, "I live in Porto")
    await eventually(lambda: ("user", "I live in Porto") in stored(bot))
    assert stored(bot) == [("user", "I live in Porto"), ("assistant", USUAL_TEXT)]
    assert len(models.calls) == 1


async def test_a_small_model_chats_on_while_memory_is_down(unstarted, chat, models):
    unstarted.use("endpoint")
    models.context["local-model"] = 4000
    models.default = lambda call: error(503) if "save_memory" in call.tools else None
    bot = await unstarted.start({"first_pause": 60})
    said = [f"Note {number}: " + "the quick brown fox " * 25 for number in range(60)]
    for text in said:
        assert (await chat.ask(text)).text == USUAL_TEXT
    assert "Note 58" in turns(models)[-1].text
    assert [text for role, text in stored(bot) if role == "user"] == said


async def test_groqs_free_plan_takes_a_crowded_chat(unstarted, chat, models):
    unstarted.use("groq")
    bot = await unstarted.start()
    await chat.ask("/persona " + "请用中文回答。" * 500)
    models.script("gpt-oss-120b", "Yes.", save_memory("Bees.", [f"Hive {n} has {n}00 bees" for n in range(40)]))
    await chat.ask("I keep bees")
    await new_session(bot, chat)
    for number in range(8):
        await chat.ask(f"/remember Fact {number}: " + "Tôi sống ở Đà Nẵng. " * 12)
        assert (await chat.ask(f"bees {number} " + "أحب القهوة 我下周去杭州出差 " * 90)).text == USUAL_TEXT

    many = Say(None, (("search_memory", '{"query": "bees 杭州"}'),) * 6)
    steps = iter([many, many, many, "Found."])
    models.default = lambda call: next(steps, None) if "search_memory" in call.tools else None
    assert (await chat.ask("What of the bees?")).text == "Found."
    assert "What of the bees?" in turns(models)[-1].text

    chat.document(("蜜蜂在屋顶上。" * 3000).encode(), caption="Which roof?")
    assert (await chat.reply()).text.startswith(USUAL_TEXT)
    assert turns(models)[-1].last.endswith("</document>\n[sent the document notes.txt] Which roof?")

    chat.album([jpeg()] * 5, caption="And these?")
    assert "saw only the last 3 of those pictures" in (await chat.reply()).text
    assert len(turns(models)[-1].images) == 3
    assert not models.refused
