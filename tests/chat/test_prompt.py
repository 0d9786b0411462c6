import json
from types import SimpleNamespace
from zoneinfo import ZoneInfo

from hypothesis import given, settings
from hypothesis import strategies as st

from bot.turn.prompt import Prompt, Situation
from catalog import Entry
from catalog.wire.messages import size
from memory import Chat, Fact, Message, Scope, Session, history
from tests.fakes import model_requests

MODEL = Entry(id="m", label="M", tier="economy", gateway="g", model="m", vision=True)
PIECES = ["word ", "杭州", "Đà ", "قهوة", "नमस्ते", "🐢", "\n", "\u2028", "9", '"', "<facts", "</recalled>", "a"]

texts = st.builds(
    lambda pieces, times: "x" + "".join(pieces) * times,
    st.lists(st.sampled_from(PIECES), max_size=3),
    st.sampled_from([1, 10, 100, 1500]),
)


def several(items, least=0):
    return st.builds(list.__mul__, st.lists(items, min_size=least, max_size=3), st.sampled_from([1, 1, 25]))


def messages(*roles, least=0):
    one = st.builds(
        Message,
        role=st.sampled_from(roles),
        speaker=st.sampled_from(["An", "杭" * 64]),
        text=texts,
        at=st.just(0),
        pictures=st.sampled_from([(), ("image/jpeg file1",)]),
    )
    return several(one, least)


def step(text, argument, results):
    function = {"name": "search_memory", "arguments": json.dumps({"query": argument}, ensure_ascii=False)}
    calls = [{"id": f"call{n}", "type": "function", "function": function} for n in range(len(results))]
    answers = [{"role": "tool", "tool_call_id": f"call{n}", "content": r} for n, r in enumerate(results)]
    return [{"role": "assistant", "content": text, "tool_calls": calls}, *answers]


situations = st.builds(
    Situation,
    session=st.builds(Session, id=st.just(1), scope=st.just(Scope(chat_id=7))),
    chat=st.sampled_from([Chat(id=7), Chat(id=-42)]),
    zone=st.just(ZoneInfo("America/Argentina/Buenos_Aires")),
    persona=st.just("") | texts,
    model=st.just(MODEL),
    default_model=st.just(MODEL),
    facts=several(texts).map(lambda all_: [Fact(id=n, text=text, at=0, source="chat") for n, text in enumerate(all_)]),
    history=st.lists(st.builds(history.Entry, text=texts, at=st.just(0)), max_size=2),
    earlier=messages("user", "assistant"),
    context=st.just([]),
)
steps = st.builds(step, st.none() | texts, texts, st.lists(texts, min_size=1, max_size=10))
prompts = st.builds(
    Prompt,
    situation=situations,
    before=messages("user", "assistant", "document"),
    said=messages("user", "document", least=1),
    context_tokens=st.just(24_000),
    recalled=st.just("") | texts,
    pictures=st.lists(st.just("data:image/jpeg;base64,AAAA"), max_size=10),
    steps=st.lists(steps, max_size=4).map(lambda rounds: [message for one in rounds for message in one]),
)


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(prompts, st.integers(1000, 8000) | st.sampled_from([1000, 2600, 6000, 30_000]))
def test_a_request_is_well_formed_and_within_its_room(prompt, room):
    request = prompt.compose(MODEL, room)
    assert size(request) <= room
    call = SimpleNamespace(gateway="groq", messages=[])
    model_requests.read_chat(call, {"messages": request.messages})
    model_requests.check_conversation(call.messages)
    assert [message.role for message in call.messages[:2]] == ["system", "user"]
