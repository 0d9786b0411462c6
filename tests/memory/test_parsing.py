"""The save_memory verifier, secret masking and the format of MEMORY.md."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from catalog import Reply, ToolCall, WrongAnswer
from memory import Chat, Fact, facts
from memory.consolidation.save_memory import verify
from memory.files import memory_file
from memory.secrets import MASK, mask
from memory.text import one_line

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
GOOD = {"history_entry": "Tea.", "memory_update": ["An likes trà"]}
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=20),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=6,
)


def reply(*arguments, name="save_memory", cut_off=False):
    texts = [value if isinstance(value, str) else json.dumps(value) for value in arguments]
    calls = tuple(ToolCall(id="1", name=name, arguments=text) for text in texts)
    return Reply(text="", tool_calls=calls, cut_off=cut_off, message={})


@pytest.mark.parametrize(
    ("update", "expected"),
    [
        ({"pets": ["壁虎"]}, ["pets: 壁虎"]),
        ("## Facts\n- Keeps bees\n* Likes trà\n", ["Keeps bees", "Likes trà"]),
        ([{"fact": "Keeps bees"}, {"pet": "gecko", "age": None}], ["Keeps bees", "pet: gecko"]),
        ('["Keeps bees"]', ["Keeps bees"]),
        (["<think>hm</think>Keeps bees", "<thought>hm"], ["Keeps bees"]),
        (["No memory of the accident", "None of An's sons drive"], None),
        (None, []),
        (["None", "null", "N/A", "1993", "...", "(no changes)", "No new facts came up in this talk."], []),
    ],
)
def test_facts_in_odd_shapes_become_readable_and_junk_is_dropped(update, expected):
    assert verify(reply(GOOD | {"memory_update": update})).facts == (update if expected is None else expected)


@pytest.mark.parametrize("arguments", [[GOOD], json.dumps(json.dumps(GOOD))])
def test_wrapped_arguments_are_unwrapped(arguments):
    assert verify(reply(arguments)) == verify(reply(GOOD))


def test_two_calls_are_merged():
    merged = verify(reply(GOOD | {"obsolete": "3"}, {"history_entry": "Bees.", "obsolete": ["1", 2.0, None]}))

    assert (merged.entry, merged.facts, merged.obsolete) == ("Tea. Bees.", ["An likes trà"], {1, 2, 3})


@pytest.mark.parametrize(
    "bad",
    [
        reply([]),
        reply(GOOD, name="other_tool"),
        reply(GOOD, cut_off=True),
        reply(GOOD, {"memory_update": ["Keeps bees"]}),
        reply(GOOD | {"memory_update": '["Keeps bees", "Lives in Po'}),
        reply(GOOD | {"memory_update": ["word " * 300]}),
        reply("[" * 100_000),
        *(reply({"history_entry": entry}) for entry in (None, " ", "null", "<think>so the user", "!" * 10**5 + "x")),
    ],
)
def test_incomplete_or_blank_results_are_refused(bad):
    with pytest.raises(WrongAnswer):
        verify(bad)


@seeded
@given(entry=values, update=values, obsolete=values)
def test_any_arguments_are_refused_or_fit_to_store(entry, update, obsolete):
    with suppress(WrongAnswer):
        found = verify(reply({"history_entry": entry, "memory_update": update, "obsolete": obsolete}))
        assert all(text and text == one_line(text) and text != "None" for text in [found.entry, *found.facts])
        assert all(len(text) <= facts.MAX_LENGTH for text in found.facts)
        assert all(type(number) is int for number in found.obsolete)


@seeded
@given(update=st.lists(st.text(max_size=20), max_size=4), data=st.data())
def test_arguments_cut_anywhere_are_refused(update, data):
    whole = json.dumps(GOOD | {"memory_update": update})

    with pytest.raises(WrongAnswer):
        verify(reply(whole[: data.draw(st.integers(0, len(whole) - 1))]))


BODY = "aB3xK9mQ" * 5
SECRETS = [
    *(start + BODY for start in ("sk-", "sk-ant-api03-", "gsk_", "ghp_", "AIza", "xoxb-", "123456789:")),
    *(start + BODY for start in ("Bearer ", "my api key is ", "token: ", "DB_PASSWORD=", "password=")),
    f'"client_secret": "{BODY}"',
    f"postgres://an:{BODY}@db/main",
    f"eyJ{BODY}.{BODY}.{BODY}",
    f"-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\n\n{BODY}\n-----END RSA PRIVATE KEY-----",
]
ORDINARY = [
    "The wifi password is tulip, and the key is under the mat.",
    "The secret is patience; a token of thanks. Meet at 12:30, call 0912345678: after six.",
    "Tôi sống ở Đà Nẵng. 我下周去杭州出差。أحب القَهْوَة",
    "https://example.org:8443/task-management-for-beginners?page=2 and an@example.org",
    "commit 3f786850e387550fdab836ed7e6dc881de23001b, id 123e4567-e89b-12d3-a456-426614174000",
    'rows.sort(sort_key=lambda row: row.at); Column(primary_key="user_id")',
    'Client(api_key=os.environ["KEY"], password=password, next_token=cursor)',
    "npm_config_registry_mirror, hf_hub_download_to_cache and sk-learn-for-beginners",
    "DB_PASSWORD=${DB_PASSWORD}",
]


@pytest.mark.parametrize("secret", SECRETS, ids=range(len(SECRETS)))
def test_secrets_are_masked_and_their_surroundings_stay(secret):
    masked = mask(f"Before {secret} after")

    assert "aB3x" not in masked
    assert masked.startswith("Before ") and masked.endswith(" after") and MASK in masked


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_prose_and_code_are_not_masked(text):
    assert mask(text) == text


@settings(seeded, max_examples=500)
@given(st.lists(st.sampled_from([*SECRETS, *"=:\"' \n@-.", "_KEY", "token", "://", "a", BODY, MASK]), max_size=8))
def test_masking_twice_changes_nothing_more(parts):
    once = mask("".join(parts))

    assert mask(once) == once


@pytest.mark.parametrize("unit", ["sk-", "eyJ", "1", "token: ", "://a:", "password=", "-----BEGIN PRIVATE KEY-----"])
def test_long_repetitive_text_is_masked_without_stalling(unit):
    assert mask(unit * (200_000 // len(unit)) + " . the end").endswith(". the end")


AWKWARD = ["# one", "- two", "1. three", "---", "<!-- revision 9 -->", "<!-- open", "shut -->", "é", "+ADw-", "~{"]
texts = (st.text(max_size=30) | st.sampled_from(AWKWARD)).map(one_line).filter(bool)


@seeded
@given(known=st.lists(texts, max_size=5), title=texts, encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_memory_file_reads_back_as_it_was_written(known, title, encoding):
    chat = Chat(id=7, title=title, revision=4)
    written = memory_file.render(chat, [Fact(text=text, at=0, source="chat") for text in known])

    assert memory_file.parse(written.encode(encoding)) == memory_file.Saved(revision=4, texts=known)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_wrapped_lines_comments_and_other_bullets_are_understood(newline):
    text = "# Memory|<!-- revision 3. Keep|this. -->|1. A gecko|   called Pixel|<!--|- no|-->|Tea|-Bees"
    text = text.replace("|", newline)

    assert memory_file.parse(text.encode()) == memory_file.Saved(
        revision=3, texts=["A gecko called Pixel", "Tea", "Bees"]
    )
