"""The text of a DOCX file."""

import io
import re
import zipfile
from xml.etree import ElementTree

from bot.documents.document import EXPANDS, MAX_UNPACKED_BYTES, Unreadable

BODY = re.compile(r"word/document\d*\.xml")
MARGINS = re.compile(r"word/(footnotes|endnotes|comments|header\d*|footer\d*)\.xml")
# Formatting, tracked deletions, and the second copy that Word keeps of every text box.
UNSEEN = {"pPr", "del", "moveFrom", "Fallback"}
CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
NOTES = ("footnote", "endnote", "comment")


def text_of(data: bytes) -> str | None:
    """The body in reading order, then notes, headers and footers. None if the zip is not a DOCX."""
    with zipfile.ZipFile(io.BytesIO(data)) as package:
        names = sorted(set(package.namelist()))
        body = list(filter(BODY.fullmatch, names))
        if not body:
            return None
        wanted = [*body, *filter(MARGINS.fullmatch, names)]
        # zipfile never gives more than a member's stated size.
        if sum(package.getinfo(name).file_size for name in wanted) > MAX_UNPACKED_BYTES:
            raise Unreadable(EXPANDS)
        texts = (_text(ElementTree.parse(package.open(name)).getroot()).rstrip() for name in wanted)
        return "\n\n".join(dict.fromkeys(filter(None, texts)))


def _text(element: ElementTree.Element) -> str:
    # Strict and transitional files use the same names in different namespaces.
    namespace, brace, tag = element.tag.rpartition("}")
    if tag in UNSEEN:
        return ""
    if tag == "t":
        return element.text or ""
    inner = "".join(map(_text, element))
    note = tag.removesuffix("Reference")
    if note in NOTES:
        mark = f"[{note} {element.get(f'{namespace}{brace}id')}]"
        return mark if note != tag else inner.strip() and f"{mark} {inner.lstrip()}"
    match tag:
        case "p":
            return f"{inner}\n"
        case "tc":
            return f"{' '.join(inner.split())} | "
        case "tr":
            return f"| {inner.rstrip()}\n"
        case "txbxContent":
            return f"\n{inner}"
    return CHARACTERS.get(tag, inner)
