"""Reasoning, token estimates and calls written as text."""

import json
import random

import pytest

from catalog import estimate_tokens, strip_reasoning
from catalog.text import VisibleText
from catalog.wire.recovery import recover
from tests.catalog.rig import BEES, SAVE_MEMORY

ARGUMENTS = json.dumps(BEES)
CALLS = [
    ARGUMENTS,
    f"Here you are:\n```json\n{ARGUMENTS}",
    f'<tool_call>{{"name": "save_memory", "arguments": {ARGUMENTS}}}',
    json.dumps({"type": "function", "function": {"name": "save_memory", "arguments": ARGUMENTS}}),
    f"<function=save_memory{ARGUMENTS}",
    "<function=save_memory>\n<parameter=history_entry>\nTalked about bees.\n</parameter>\n"
    '<parameter=memory_update>["Keeps bees"]</parameter></function>',
    '<invoke name="save_memory"><parameter name="history_entry">Talked about bees.</parameter>'
    '<parameter name="memory_update">["Keeps bees"]</parameter></invoke>',
]


@pytest.mark.parametrize(
    ("text", "visible"),
    [
        ("<think>hm</think>\n\nHello", "Hello"),
        ("Hello <THINK>never closed", "Hello"),
        ("opened by the template</think>Hello", "Hello"),
        ("<thought>a ``` b</thought>Hel<thinking>c</thinking>lo", "Hello"),
        ("<think>only this</think>", ""),
        ("A stray ` tick\n<think>hm</think>", "A stray ` tick"),
        ("```\ncode\n```\n<think>hm</think>", "```\ncode\n```"),
    ],
)
def test_reasoning_is_stripped(text, visible):
    assert strip_reasoning(text) == visible


@pytest.mark.parametrize(
    "text",
    [
        "```xml\n<think>x</think>\n```",
        "~~~\n</think>\n~~~",
        "````\n```\n<think>\n```\n````",
        "Use `<think>` and ``</think>`` tags",
        "List<String>, a < b and <thi",
    ],
)
def test_code_and_other_angle_brackets_are_left_alone(text):
    assert strip_reasoning(text) == text


def test_a_stream_ends_as_the_whole_text_does_however_it_is_cut():
    chance = random.Random(1)
    bits = ["<think>", "</think>", "`", "```", "~~~", "\n", " ", "a", "<", "th", "x" * 120]
    for _ in range(3000):
        text = "".join(chance.choices(bits, k=chance.randrange(12))) + "\n"
        visible, step = VisibleText(), chance.randrange(1, 9)
        for at in range(0, len(text), step):
            visible.feed(text[at : at + step])
        assert visible.text == strip_reasoning(text), text


def test_no_part_of_a_tag_or_its_reasoning_ever_shows():
    visible, shown = VisibleText(), set()
    for letter in "A<think>hm</think>B":
        visible.feed(letter)
        shown.add(visible.text)

    assert shown == {"A", "AB"}


@pytest.mark.parametrize("call", CALLS)
def test_a_complete_call_is_recovered_and_no_shorter_one_is(call):
    assert json.loads(recover(call + "\n</tool_call>```", SAVE_MEMORY)) == BEES
    assert [end for end in range(len(call)) if recover(call[:end], SAVE_MEMORY)] == []


@pytest.mark.parametrize(
    "text",
    [
        'Noted. {"weather": "fine"}',
        f"{ARGUMENTS} {ARGUMENTS[:20]}",
        f'{{"name": "other", "arguments": {ARGUMENTS}}}',
        f"<function=other>{ARGUMENTS}",
        '{"a":' * 5000,
    ],
    ids=range(5),
)
def test_anything_but_one_call_to_the_tool_is_left(text):
    assert recover(text, SAVE_MEMORY) is None


# Counts from tiktoken's o200k_base.
@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("My sister moved to Porto last spring, and I am going to visit her on Friday.", 18),
        ("Tôi sống ở Đà Nẵng và tuần sau sẽ đi công tác ở Hà Nội.", 20),
        ("我下周去杭州出差，请提醒我带上护照和充电器。", 19),
        ("来週の金曜日に妹と京都へ行く予定です。", 15),
        ("다음 주 금요일에 여동생과 부산에 갑니다.", 15),
        ("أحب القهوة وسأسافر إلى عمّان يوم الجمعة القادم.", 15),
        ("На следующей неделе я еду к сестре в Казань.", 15),
        ("मैं अगले हफ़्ते अपनी बहन से मिलने जयपुर जा रहा हूँ।", 17),
        ("በሚቀጥለው ሳምንት እህቴን ልጠይቅ እሄዳለሁ።", 52),
        ("🐢🐝🎉👩‍👩‍👧", 14),
        ("[2027-01-02 14:05] for (i = 0; i < n; i++) { x[i] += 3.14; }", 36),
    ],
)
def test_the_estimate_is_a_little_high_in_every_script(text, tokens):
    assert tokens <= estimate_tokens(text) <= 3 * tokens
