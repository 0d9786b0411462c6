import json
import random
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from memory.transfer.readers import read_records
from memory.transfer.records import ImportedEntry, ImportedFact, ImportedMessage, UnreadableImport
from tests import samples

ZONE = ZoneInfo("Asia/Ho_Chi_Minh")
AT = datetime(2027, 1, 2, 14, 5, tzinfo=ZONE).timestamp()
HEADER = {"type": "remembot-export", "version": 1, "chat_id": 7}
SAID = {"role": "user", "speaker": "Mai", "speaker_id": 7, "text": "a\u2028b\n", "at": AT, "origin": "m1"}


@pytest.fixture
def read(tmp_path):
    def records(name, content):
        path, told = tmp_path / name, []
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        found = list(read_records(path, ZONE, told.append))
        assert sum(told) == path.stat().st_size
        return found

    return records


def message(number=1, text="hi", **fields):
    dates = {"date": "2027-01-02T14:05:00", "date_unixtime": str(int(AT))}
    return {"id": number, "type": "message", **dates, "from": "Mai", "from_id": "user7", "text": text, **fields}


def chat(*messages, **fields):
    return {"name": "Helper", "type": "bot_chat", "id": 99, "messages": messages, **fields}


def export(*messages, **fields):
    return json.dumps(chat(*messages, **fields), indent=1, ensure_ascii=False)


def lines(*objects):
    return "".join(json.dumps(one, ensure_ascii=False) + "\n" for one in objects)


def test_telegram_messages_keep_speakers_dates_and_words(read):
    content = export(
        message(1, [" See ", {"type": "bold", "text": "Huế"}, "\n"]),
        message(2, "Noted", from_id="user99", **{"from": "Helper"}),
        message(3, "", type="service", action="pin_message"),
        message(4, "my cat", photo="photos/1.jpg"),
        message(5, "", media_type="sticker", file_name="sticker.webp"),
        message(6, "Sale!", forwarded_from="Shop"),
        message(7, "bye", from_id="channel5", **{"from": None}),
    )
    found = read("result.json", content)
    assert [(one.role, one.speaker, one.speaker_id, one.text) for one in found] == [
        ("user", "Mai", 7, " See Huế\n"),
        ("assistant", "Helper", 99, "Noted"),
        ("user", "Mai", 7, "my cat"),
        ("document", "Shop (forwarded by Mai)", 7, "Sale!"),
        ("user", "Deleted Account", None, "bye"),
    ]
    assert {one.at for one in found} == {AT}


def test_polls_places_files_and_rich_messages_become_text(read):
    words = {"type": "concat", "text": [{"type": "plain", "text": "Go "}, {"text": {"text": "north"}}]}
    table = {"type": "table", "rows": [{"cells": [{"text": {"text": "a"}}, {"text": {"text": "b"}}]}]}
    content = export(
        message(1, "", poll={"question": "Lunch?", "answers": [{"text": "Phở", "voters": 2}]}),
        message(2, "", place_name="Lido", address="1 Quay St"),
        message(3, "", file_name="lease.pdf"),
        message(4, None, rich_message={"blocks": [{"type": "paragraph", "text": words}, table]}),
    )
    texts = [one.text for one in read("result.json", content)]
    assert texts == ["[poll: Lunch?, Phở]", "[place: Lido, 1 Quay St]", "[file: lease.pdf]", "Go north\na | b"]


def test_origin_survives_a_later_export_and_differs_across_chats(read):
    def origin(content):
        return read("result.json", content)[0].origin

    first = origin(export(message()))
    assert origin(export(message(text="edited"), message(2), name="Renamed")) == first
    assert origin(export(message(date_unixtime=None, date="2027-01-02T12:35:00"))) == first
    assert origin(export(message(), id=100)) != first
    assert origin(export(message(date_unixtime=str(int(AT) + 61)))) != first


def test_the_same_chat_reads_alike_however_it_was_saved(read):
    said = message(text="Huế 🐢", from_id="user99")
    expected = read("result.json", export(said))
    for content in (
        export(said).replace("\n", "\r\n").encode("utf-8-sig"),
        export(said).encode("utf-16"),
        json.dumps(chat(said), sort_keys=True),
        json.dumps({"about": "", "chats": {"list": [chat(said)]}}),
        export({**said, "date_unixtime": None, "from_id": 99}),
    ):
        assert read("RESULT (1).JSON", content) == expected


def test_a_large_export_is_streamed(tmp_path):
    path, told = tmp_path / "result.json", []
    path.write_text(export(*(message(n, "word " * 200) for n in range(1000))))
    records = read_records(path, ZONE, told.append)
    next(records)
    assert 0 < sum(told) < path.stat().st_size / 4
    assert len(list(records)) == 999


def test_our_export_is_read_zipped_or_not(read):
    content = lines(
        HEADER,
        {"type": "message", **SAID},
        {"type": "fact", "text": "Keeps bees", "at": AT, "source": "model", "retired": False},
        {"type": "fact", "text": "Keeps wasps", "at": AT, "source": "model", "retired": True},
        {"type": "reminder", "text": "Call"},
        {"type": "entry", "text": "Talked of honey", "at": AT},
    )
    expected = [ImportedMessage(**SAID), ImportedFact("Keeps bees", AT), ImportedEntry("Talked of honey", AT)]
    assert read("export.zip", samples.zipped({"MEMORY.md": "- x", "remembot.jsonl": content})) == expected
    assert read("copy.txt", (content + "\n").replace("\n", "\r\n").encode("utf-8-sig")) == expected


PROFILE = """# About me

This file holds what the assistant knows.

## Basic Information
- **Name**: Mai
- **City**: (your city)
- **Doctor**: (Dr Lê)
-

## Likes
### Tone
- [ ] Formal
- [x] Playful

## Family
(People who matter)

* Bà Ngoại
    * born in 1941,
      in Huế
    * grows orchids

| Pet | Age |
|---|---|
| Miu | 3 |

---
Lives near
the river.
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_profile_gives_facts_that_stand_alone_and_no_placeholders(read, encoding):
    assert [fact.text for fact in read("user.MD", PROFILE.replace("\n", "\r\n").encode(encoding))] == [
        "Name: Mai",
        "Doctor: (Dr Lê)",
        "Likes: Tone: Playful",
        "Family: Bà Ngoại: born in 1941, in Huế",
        "Family: Bà Ngoại: grows orchids",
        "Family: Pet | Age: Miu | 3",
        "Family: Lives near the river.",
    ]


@pytest.mark.parametrize(
    "content",
    [
        "Keeps bees\n§\nCites § 12\nof the lease",
        "<!-- draft\n- no fact -->\n# Memory of Mai\n\n- Keeps bees\n- Cites § 12 of the lease\n",
    ],
)
@pytest.mark.parametrize("name", ["MEMORY.md", "saved.txt"])
def test_section_signs_and_bullets_separate_facts(read, name, content):
    assert read(name, content) == [ImportedFact("Keeps bees", None), ImportedFact("Cites § 12 of the lease", None)]


def test_our_own_facts_come_back_word_for_word(read):
    texts = ["(Sometimes) late", "**Always** early", "[ ] is her checkbox"]
    content = "# Memory of Mai\n<!-- revision 4 -->\n\n" + "".join(f"- {text}\n" for text in texts)
    assert [fact.text for fact in read("MEMORY.md", content)] == texts


def test_history_entries_keep_their_times(read):
    content = "# History\n\n[2027-01-02 14:05] Bees\nand honey\n"
    content += "[2027-01-02\xa014:06 to 15:00] Tea\n\n[2027-02-30] Odd"
    assert read("2027-01.md", content) == [
        ImportedEntry("Bees and honey", AT),
        ImportedEntry("Tea", AT + 60),
        ImportedEntry("[2027-02-30] Odd", None),
    ]
    content = lines({"cursor": 1, "timestamp": "2027-01-02 14:05", "content": "Bees\nand honey"})
    assert read("history.jsonl", content) == [ImportedEntry("Bees and honey", AT)]


REFUSALS = [
    ("result.json", json.dumps({"chats": {"list": [chat(), chat(id=5)]}}), "several chats"),
    ("result.json", export(message(), message(2))[:-40], "cut off"),
    ("result.json", export(message(date_unixtime="soon")), "Message 1 has no valid date"),
    ("result.json", '{"name": "left-pad"}', "no Telegram messages"),
    ("result.json", '{"messages":' + "[" * 100_000, "nested more deeply"),
    ("MEMORY.md", "\n", "empty"),
    ("messages.html", "<!DOCTYPE html><html>", "JSON as the format"),
    ("remembot.jsonl", lines({**HEADER, "version": 2}), "newer Remembot"),
    ("remembot.jsonl", lines(HEADER, {"type": "message", **SAID})[:-9], "Line 2 is cut off"),
    ("remembot.jsonl", lines(HEADER, {"type": "message", **SAID, "role": "system"}), 'Line 2 .* "role"'),
    ("export.zip", samples.zipped({"a.txt": "a"}), "must hold one remembot.jsonl"),
    ("export.zip", samples.zipped({"remembot.jsonl": lines(HEADER)})[:60], "cut off"),
    ("MEMORY.md", bytes(range(32)) * 9, "as text"),
    ("README.md", "# Tool\n\nIt does things.", "Cannot tell"),
]


@pytest.mark.parametrize(("name", "content", "said"), REFUSALS, ids=[said for *_, said in REFUSALS])
def test_refusals_name_the_cause(read, name, content, said):
    with pytest.raises(UnreadableImport, match=said):
        read(name, content)


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(UnreadableImport, match="No such file"):
        list(read_records(tmp_path / "gone.json", ZONE, print))


def test_damage_anywhere_gives_records_or_one_line(read):
    pick, ours = random.Random(3), lines(HEADER, {"type": "message", **SAID})
    for whole in (export(message()).encode(), ours.encode(), samples.zipped({"remembot.jsonl": ours})):
        for _ in range(100):
            damaged = bytearray(whole)
            damaged[pick.randrange(len(whole))] = pick.choice(b'{["0\\,\x00\xff')
            try:
                assert all(record.text.strip() for record in read("file", bytes(damaged)))
            except UnreadableImport as error:
                assert "\n" not in str(error)
