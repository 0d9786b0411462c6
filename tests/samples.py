"""Real files for tests to send."""

import io
import struct
import zipfile

# A 20 ms Opus packet of silence (CELT, full band, mono).
SILENCE = b"\xf8\xff\xfe"


def pdf(*pages: str, password: str | None = None) -> bytes:
    """One page for each text, in Latin script, with its lines as given."""
    from reportlab.pdfgen.canvas import Canvas

    out = io.BytesIO()
    canvas = Canvas(out, encrypt=password, invariant=True)
    for page in pages:
        if page:
            text = canvas.beginText(40, 800)
            text.textLines(page)
            canvas.drawText(text)
        canvas.showPage()
    canvas.save()
    return out.getvalue()


def scanned_pdf() -> bytes:
    """A page that is only a picture."""
    return _picture("PDF", "white", (200, 280))


def docx(*blocks: str | list[list[str]]) -> bytes:
    """A paragraph for each string, and a table for each list of rows."""
    from docx import Document

    document = Document()
    for block in blocks:
        if isinstance(block, str):
            document.add_paragraph(block)
            continue
        table = document.add_table(0, len(block[0]))
        for row in block:
            for cell, text in zip(table.add_row().cells, row, strict=True):
                cell.text = text
    out = io.BytesIO()
    document.save(out)
    return out.getvalue()


def zipped(members: dict[str, str | bytes]) -> bytes:
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def jpeg(color: str = "red", size: tuple[int, int] = (64, 48)) -> bytes:
    return _picture("JPEG", color, size)


def ogg(seconds: int = 1) -> bytes:
    """Silence in Ogg Opus (RFC 7845), the format of Telegram's voice notes."""
    head = b"OpusHead" + struct.pack("<BBHIhB", 1, 1, 0, 48_000, 0, 0)
    tags = b"OpusTags" + struct.pack("<I", 5) + b"tests" + struct.pack("<I", 0)
    pages = [_ogg_page(0, 2, 0, [head]), _ogg_page(1, 0, 0, [tags])]
    for second in range(1, seconds + 1):
        pages.append(_ogg_page(second + 1, 4 if second == seconds else 0, second * 48_000, [SILENCE] * 50))
    return b"".join(pages)


def _picture(kind: str, color: str, size: tuple[int, int]) -> bytes:
    from PIL import Image

    out = io.BytesIO()
    Image.new("RGB", size, color).save(out, kind)
    return out.getvalue()


def _ogg_page(number: int, flags: int, samples: int, packets: list[bytes]) -> bytes:
    header = struct.pack("<4sBBqIIIB", b"OggS", 0, flags, samples, 1, number, 0, len(packets))
    page = header + bytes(map(len, packets)) + b"".join(packets)
    checksum = 0
    for byte in page:
        checksum ^= byte << 24
        for _ in range(8):
            checksum = (checksum << 1) ^ (0x104C11DB7 if checksum >> 31 else 0)
    return page[:22] + struct.pack("<I", checksum) + page[26:]
