"""Turns a reply into Telegram messages: text with entities, so there is no markup for Telegram to reject."""

import re
import unicodedata
from collections.abc import Sequence

from markdown_it.token import Token

from bot.telegram.markdown import TooIntricate, parse
from bot.telegram.split import GRAPHEME, VISIBLE, Piece, Span, split
from catalog import storable

MAX_MARKDOWN = 100_000
# Monospace columns that a phone shows without wrapping.
TABLE_WIDTH = 36
MAX_LABEL = 80
MAX_URL_BYTES = 2048
STYLES = {"strong": "bold", "em": "italic", "s": "strikethrough"}
LANGUAGE = re.compile(r"[A-Za-z0-9_+#.-]{1,32}")
# No mailto: Telegram would read it as a web address. It links a visible email address by itself.
WEB_ADDRESS = re.compile(
    r"(?ai:https?://(?:[a-z0-9-]{1,63}\.)+[a-z][a-z0-9-]{1,62}(?::[1-9][0-9]{0,3})?)(?:[/?#][^\s\x00-\x1f]*)?"
)

Cell = Sequence[Token]


def render(markdown: str) -> list[Piece]:
    """Messages that show all the text of `markdown`, which may be unfinished or malformed.

    Text longer than `MAX_MARKDOWN` characters, or too intricate to read quickly, goes unformatted.
    """
    if len(markdown) > MAX_MARKDOWN:
        return plain(markdown)
    markdown, page = _clean(markdown), _Page()
    try:
        page.blocks(parse(markdown), markdown.split("\n"))
    except TooIntricate:
        return plain(markdown)
    return split(page.text, page.spans) or plain(markdown)


def plain(text: str) -> list[Piece]:
    """Messages that show `text` as it is; none only if it is all white space."""
    return split(_clean(text)) or ([Piece("\ufffd")] if text.strip() else [])


def _clean(text: str) -> str:
    return storable(text).replace("\r\n", "\n").replace("\r", "\n")


def _width(text: str) -> int:
    return sum(
        2 if unicodedata.east_asian_width(shape[0]) in "WF" or "\ufe0f" in shape or shape >= "\U0001f1e6" else 1
        for shape in GRAPHEME.findall(text)
    )


class _Page:
    """Text and its formatting, nested only as Telegram allows."""

    def __init__(self) -> None:
        self.spans: list[Span] = []
        self._parts: list[str] = []
        self._size = 0
        self._in_force: dict[str, Span] = {}
        # None stands for formatting that was already in force, or was refused.
        self._open: list[str | None] = []
        self._block_begun = True

    @property
    def text(self) -> str:
        return "".join(self._parts)

    def write(self, text: str) -> None:
        if text:
            self._parts.append(text)
            self._size += len(text)
            self._block_begun = False

    def open(self, kind: str, **fields: str) -> None:
        self._open.append(None if kind in self._in_force else kind)
        self._in_force.setdefault(kind, Span(self._size, self._size, {"type": kind, **fields}))

    def close(self) -> None:
        if kind := self._open.pop():
            self._end(self._in_force.pop(kind))

    def _end(self, span: Span) -> None:
        if span.start < self._size:
            self.spans.append(span._replace(end=self._size))

    def code(self, text: str, kind: str = "code", **fields: str) -> None:
        """Code cannot be part of a link or of emphasis: a link wins, and emphasis pauses."""
        if "text_link" in self._in_force:
            self.write(text)
            return
        for style in STYLES.values():
            if span := self._in_force.get(style):
                self._end(span)
                self._in_force[style] = span._replace(start=self._size + len(text))
        self.open(kind, **fields)
        self.write(text)
        self.close()

    def blocks(self, tokens: list[Token], lines: list[str]) -> None:
        for token in tokens:
            if token.map and token.type != "inline":
                self._begin_block(token, after_blank=not lines[token.map[0] - 1].strip(" \t>"))
            match token.type:
                case "inline":
                    self.inline(token.children or [])
                case "heading_open":
                    self.open("bold")
                case "blockquote_open":
                    self.open("blockquote")
                case "heading_close" | "blockquote_close":
                    self.close()
                case "list_item_open":
                    marker = "•" if token.markup in "-*" else token.info + token.markup
                    self.write(f"{'    ' * (token.level // 2)}{marker} ")
                    self._block_begun = True
                case "list_item_close":
                    self._block_begun = False
                case "fence" | "code_block":
                    self._code_block(token.info.strip(), token.content.strip("\n"))
                case "table":
                    self._table(token.meta["rows"], token.meta["right"])
                case "hr":
                    self.write("———")

    def _begin_block(self, token: Token, after_blank: bool) -> None:
        boxed = token.type in ("fence", "code_block", "table", "blockquote_open")
        if not self._block_begun:
            self.write("\n\n" if after_blank else "\n")
        elif boxed and self._parts and not self._parts[-1].endswith("\n"):
            self.write("\n")
        self._block_begun = True

    def _code_block(self, info: str, code: str) -> None:
        if code.strip() and LANGUAGE.fullmatch(info):
            self.code(code, "pre", language=info)
            return
        language = LANGUAGE.match(info)
        self.write(f"{info}\n" if info and code else info)
        self.code(code, "pre", **({"language": language[0]} if language else {}))

    def inline(self, tokens: Cell) -> None:
        links: list[tuple[Token, int]] = []
        for token in tokens:
            match token.type:
                case "link_open":
                    links.append((token, self._open_link(token)))
                case "link_close":
                    self._close_link(*links.pop())
                case "image":
                    start = self._open_link(token)
                    self.inline(token.children or [])
                    self._close_link(token, start)
                case "code_inline":
                    self.code(token.content)
                case "softbreak" | "hardbreak":
                    self.write("\n")
                case _ if token.nesting > 0:
                    self.open(STYLES[token.tag])
                case _ if token.nesting < 0:
                    self.close()
                case _:
                    self.write(token.content)

    def _open_link(self, token: Token) -> int:
        url = _address(token)
        if WEB_ADDRESS.fullmatch(url) and len(url.encode()) <= MAX_URL_BYTES:
            self.open("text_link", url=url)
        else:
            self._open.append(None)
        return len(self._parts)

    def _close_link(self, token: Token, first_part: int) -> None:
        url, label, linked = _address(token), "".join(self._parts[first_part:]), self._open[-1]
        shown = url.removeprefix("mailto:")
        if not VISIBLE.search(label):
            self.write(shown)
        elif not linked and shown and shown not in label:
            self.write(f" ({shown})")
        self.close()
        if title := token.attrs.get("title"):
            self.write(f" ({title})")

    def _table(self, rows: list[list[Cell]], right: list[bool]) -> None:
        cells = [[_cell(tokens) for tokens in row] for row in rows]
        texts = [[cell.text for cell in row] for row in cells]
        widths = [1] * len(right)
        for row in texts:
            widths[: len(row)] = map(max, widths, map(_width, row))
        linked = any("url" in span.fields for row in cells for cell in row for span in cell.spans)
        if linked or sum(widths) + 2 * (len(widths) - 1) > TABLE_WIDTH:
            self._records(rows, texts[0])
            return
        texts.insert(1, ["-" * width for width in widths])
        lines = ("  ".join(map(_pad, row, widths, right)).rstrip() for row in texts)
        self.code("\n".join(lines), "pre")

    def _records(self, rows: list[list[Cell]], labels: list[str]) -> None:
        """One block for each row, with its cells named by the header's."""
        header, *body = rows
        whole = next((row for row in body if len(row) >= len(header)), None)
        labelled = whole and max(map(len, labels)) <= MAX_LABEL
        for number, row in enumerate(body if labelled else rows):
            self.write("\n\n" if number else "")
            for column, cell in enumerate(row):
                self.write("\n" if column else "")
                if column == 0:
                    self.open("bold")
                if labelled and column < len(labels) and labels[column]:
                    # The header's links and formatting appear once, in the first block that has them all.
                    if row is whole:
                        self.inline(header[column])
                    else:
                        self.write(labels[column])
                    self.write(": ")
                self.inline(cell)
                if column == 0:
                    self.close()


def _address(token: Token) -> str:
    return str(token.attrs.get("href") or token.attrs.get("src", ""))


def _cell(tokens: Cell) -> _Page:
    page = _Page()
    page.inline(tokens)
    return page


def _pad(text: str, width: int, right: bool) -> str:
    space = " " * (width - _width(text))
    return space + text if right else text + space
