import asyncio
import random
import sys

import psutil
import pytest

from bot.documents import MAX_BYTES, Part, Unreadable, parser, read, reader, word
from bot.documents.parser import parse
from tests import samples

NAMESPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
)
RUSSIAN = "Договор аренды заканчивается в марте.\nЗалог возвращается в течение месяца после выезда."


def run(text):
    return f"<w:r><w:t>{text}</w:t></w:r>"


def parsers():
    found = []
    for child in psutil.Process().children():
        try:
            if "bot.documents.parser" in child.cmdline():
                found.append(child)
        except psutil.NoSuchProcess:
            continue
    return found


async def test_pdf_pages_keep_their_numbers():
    document = await read(samples.pdf("Lease\nClause one", "", "Deposit: 900 €"), "no extension")
    assert document.parts == (Part("page 1", "Lease\nClause one"), Part("page 3", "Deposit: 900 €"))


async def test_text_is_read_whatever_its_name():
    document = await read(RUSSIAN.encode("cp1251"), "-x\0.pdf\n")
    assert document.parts == (Part("part 1", RUSSIAN),)


def test_docx_keeps_paragraphs_and_tables_in_order():
    data = samples.docx("Before", [["Item", "Cost"], ["Tea", ""]], "After\ttab")
    assert parse(data, ".doc") == [Part("part 1", "Before\n| Item | Cost |\n| Tea |  |\nAfter\ttab")]


def test_docx_gives_text_boxes_once_and_footnotes_but_not_deletions():
    box = f"<w:txbxContent><w:p>{run('Boxed')}</w:p></w:txbxContent>"
    body = (
        f"<w:p><w:pPr><w:tabs><w:tab/></w:tabs></w:pPr>{run('Rent')}<w:moveFrom>{run('moved')}</w:moveFrom>"
        '<w:r><w:footnoteReference w:id="2"/></w:r>'
        f"<mc:AlternateContent><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback>"
        "</mc:AlternateContent></w:p>"
    )
    notes = '<w:footnote w:id="0"><w:p/></w:footnote>'
    notes += f'<w:footnote w:id="2"><w:p>{run("Monthly")}</w:p></w:footnote>'
    data = samples.zipped(
        {
            "word/footnotes.xml": f"<w:footnotes {NAMESPACES}>{notes}</w:footnotes>",
            "word/document.xml": f"<w:document {NAMESPACES}><w:body>{body}</w:body></w:document>",
        }
    )
    assert parse(data, ".docx")[0].text == "Rent[footnote 2]\nBoxed\n\n[footnote 2] Monthly"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1251", "koi8-r"])
def test_encodings_and_line_ends_make_no_difference(encoding):
    assert parse(RUSSIAN.replace("\n", "\r\n").encode(encoding), ".txt") == [Part("part 1", RUSSIAN)]


@pytest.mark.parametrize("seed", range(5))
def test_long_text_is_cut_into_parts_and_loses_nothing(seed):
    pick = random.Random(seed)
    pieces = ["word ", "end. ", "\n", "\n\n", "杭州。", "x" * 4000]
    text = "".join(pick.choices(pieces, [900, 90, 30, 9, 30, 1], k=4000))
    parts = parse(text.encode(), ".md")
    assert [part.label for part in parts] == [f"part {n + 1}" for n in range(len(parts))]
    assert max(len(part.text) for part in parts) <= 3000
    assert "".join("".join(part.text for part in parts).split()) == "".join(text.split())


@pytest.mark.parametrize(
    ("make", "suffix", "said"),
    [
        (samples.scanned_pdf, ".pdf", "scanned"),
        (lambda: samples.pdf("secret", password="tiger"), ".pdf", "password"),
        (lambda: samples.pdf("cut off")[:300], ".pdf", "damaged"),
        (lambda: samples.pdf(""), ".pdf", "no text in it"),
        (samples.docx, ".docx", "no text in it"),
        (lambda: b" \r\n\n", ".txt", "no text in it"),
        (lambda: parser.OLD_OFFICE + "EncryptedPackage".encode("utf-16-le"), ".docx", "password"),
        (lambda: parser.OLD_OFFICE + bytes(600), ".doc", "as DOCX or PDF"),
        (lambda: b"{\\rtf1 hello}", ".doc", "read .rtf files"),
        (lambda: samples.zipped({"xl/workbook.xml": "<a/>"}), ".xlsx", "as CSV"),
        (lambda: samples.zipped({"a.txt": "hello"}), ".zip", "unpack"),
        (samples.jpeg, ".txt", "that kind of file"),
        (samples.ogg, "", "that kind of file"),
    ],
)
def test_refusals_name_the_cause(make, suffix, said):
    with pytest.raises(Unreadable, match=said):
        parse(make(), suffix)


@pytest.mark.parametrize(
    ("module", "limit", "make", "said"),
    [
        (parser, "MAX_PAGES", lambda: samples.pdf("a", "b", "c"), "more than 2 pages"),
        (parser, "MAX_CHARACTERS", lambda: samples.pdf("a", "b", "c"), "more than 2 characters"),
        (parser, "MAX_CHARACTERS", lambda: b"abc", "more than 2 characters"),
        (word, "MAX_UNPACKED_BYTES", lambda: samples.docx("a"), "expands"),
    ],
)
def test_limits_are_enforced(monkeypatch, module, limit, make, said):
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(Unreadable, match=said):
        parse(make(), "")


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (bytes, "no text in it"),
        (lambda: bytes(MAX_BYTES + 1), "larger than 20 MB"),
        (lambda: samples.docx("cut off")[:9000], "damaged"),
        (lambda: samples.zipped({"xl/workbook.xml": "<a/>"}), "as CSV"),
    ],
)
async def test_the_sender_hears_why_a_file_was_not_read(make, said):
    with pytest.raises(Unreadable, match=said):
        await read(make(), "BUDGET.XLSX")


async def test_a_slow_parser_is_killed(monkeypatch):
    monkeypatch.setattr(reader, "MAX_SECONDS", 0.001)
    with pytest.raises(Unreadable, match="took too long"):
        await read(b"word " * 500_000, "slow.txt")
    assert not parsers()


@pytest.mark.skipif(sys.platform != "linux", reason="reads another process's limits")
async def test_two_confined_parsers_run_at_once_and_die_on_cancellation(monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", "dummy")
    slow = samples.zipped({"word/document.xml": "<a>" + "<p/>" * 3_000_000 + "</a>"})
    tasks = [asyncio.create_task(read(slow, "slow.docx")) for _ in range(4)]
    async with asyncio.timeout(20):
        while sum(child.rlimit(psutil.RLIMIT_AS)[0] == 2**30 for child in parsers()) < 2:
            await asyncio.sleep(0.01)
    running = parsers()
    assert len(running) == 2
    for child in running:
        assert "GROQ_API_KEY" not in child.environ()
        assert child.nice() >= 10
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    assert all(task.cancelled() for task in tasks)
    assert not any(child.is_running() for child in running)
