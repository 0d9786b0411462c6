"""The parsing process: a file on standard input, its suffix as the argument, JSON on standard output.

The JSON is a list of [label, text], or the sentence that refuses the file. A parser that trips over
a damaged file simply ends the process with an error.
"""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress

from bot.documents import document, word
from bot.documents.document import DAMAGED, EMPTY, LOCKED, MAX_CHARACTERS, MAX_PAGES, Part, Unreadable

PART_CHARACTERS = 3_000
OLD_OFFICE = b"\xd0\xcf\x11\xe0"  # also the wrapper of a DOCX that has a password
ADVICE = {
    ".doc .odt .pages .rtf": "Please save it as DOCX or PDF.",
    ".numbers .ods .xls .xlsx": "Please save it as CSV.",
    ".key .odp .ppt .pptx": "Please save it as PDF.",
    ".7z .gz .rar .tar .zip": "Please unpack it and send the files one by one.",
}


def parse(data: bytes, suffix: str) -> list[Part]:
    if re.match(rb"(\xef\xbb\xbf)?\s*%PDF-", data) or (suffix == ".pdf" and b"%PDF-" in data[:1024]):
        return list(_pages(data))
    from memory.text import cuts

    text = _text(data, suffix)
    _check_length(len(text))
    text = _tidy(text)
    chunks = (text[start:stop].lstrip("\n").rstrip() for start, stop in cuts(text, PART_CHARACTERS))
    parts = [Part(f"part {number}", chunk) for number, chunk in enumerate(filter(None, chunks), 1)]
    if not parts:
        raise Unreadable(EMPTY)
    return parts


def _pages(data: bytes) -> Iterator[Part]:
    import pypdfium2 as pdfium

    try:
        pdf = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        locked = error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
        raise Unreadable(LOCKED if locked else DAMAGED) from error
    if len(pdf) > MAX_PAGES:
        raise Unreadable(f"That PDF has more than {MAX_PAGES:,} pages. Please send just the part you need.")
    length, drawn = 0, False
    for number, page in enumerate(pdf, 1):
        # PDFium marks with U+FFFE a hyphen that ends a line, which may or may not belong to the word.
        text = _tidy(page.get_textpage().get_text_range().replace("\ufffe", "-")).strip()
        drawn = drawn or pdfium.raw.FPDFPage_CountObjects(page) > 0
        page.close()
        length += len(text)
        _check_length(length)
        if text:
            yield Part(f"page {number}", text)
    if not length:
        scanned = (
            "That PDF looks scanned: its pages are pictures, with no text to read. "
            "Please send the pages as photos, or run it through text recognition (OCR) first."
        )
        raise Unreadable(scanned if drawn else EMPTY)


def _text(data: bytes, suffix: str) -> str:
    if data.startswith(b"PK\x03\x04"):
        if (text := word.text_of(data)) is not None:
            return text
    elif data.startswith(OLD_OFFICE):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise Unreadable(LOCKED)
        suffix = ".doc" if suffix == ".docx" else suffix
    elif data.startswith(b"{\\rtf"):
        suffix = ".rtf"
    else:
        from memory.text import decode

        with suppress(ValueError):
            return decode(data)
        if suffix in (".pdf", ".docx"):
            raise Unreadable(DAMAGED)
    for suffixes, advice in ADVICE.items():
        if suffix in suffixes.split():
            raise Unreadable(f"I can't read {suffix} files. {advice}")
    raise Unreadable("I can't read that kind of file. Please send a PDF, a DOCX or a text file.")


def _tidy(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0e-\x1f\ud800-\udfff\ufeff]", "", re.sub(r"\r\n?", "\n", text))


def _check_length(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise Unreadable(
            f"That file holds more than {MAX_CHARACTERS:,} characters. Please send just the part you need."
        )


def _confine() -> None:
    if sys.platform != "win32":
        import resource

        os.nice(10)
        for kind, limit in (
            (resource.RLIMIT_AS, document.MAX_MEMORY_BYTES),
            (resource.RLIMIT_CPU, document.MAX_SECONDS + 5),  # in case the bot dies before it can kill us
            (resource.RLIMIT_CORE, 0),  # a core dump would be a copy of the document
        ):
            with suppress(ValueError, OSError):  # already lower, or not offered, as with memory on macOS
                resource.setrlimit(kind, (limit, limit))


if __name__ == "__main__":
    _confine()
    try:
        print(json.dumps([(part.label, part.text) for part in parse(sys.stdin.buffer.read(), sys.argv[1])]))
    except Unreadable as refusal:
        print(json.dumps(str(refusal)))
    except MemoryError:
        print(json.dumps(document.EXPANDS))
