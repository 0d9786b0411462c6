"""Sizes text, makes it storable, and takes a model's reasoning out of it."""

import re

PICTURE_TOKENS = 1200

# Hundredths of a token for each byte of UTF-8: a character beyond ASCII is paid for by its first byte.
_WEIGHT_CLASSES = {
    rb"[a-z ]": 27,
    rb"[A-Z]": 60,
    rb"[\x00-\x7f]": 85,
    rb"[\x80-\xbf]": 0,
    rb"[\xc0-\xcc]": 120,  # accented Latin
    rb"[\xcd-\xdf]": 55,  # Greek to Arabic
    rb"\xe0": 80,  # India's scripts, Thai
    rb"\xe1": 230,  # Ethiopic, Khmer, Vietnamese tones
    rb"[\xe2-\xef]": 130,  # symbols, Chinese, Japanese, Korean
    rb"[\xf0-\xff]": 255,  # emoji
}
_WEIGHTS = bytes(
    next(weight for pattern, weight in _WEIGHT_CLASSES.items() if re.match(pattern, bytes([byte])))
    for byte in range(256)
)

_TAG = r"<(?P<closing>/?)(?:think|thinking|thought|reasoning)>"
_FENCE = r"(?P<fence>`{3,20}|(?<!\S)~{3,20})"
_SPAN = r"(?P<ticks>``?)[^`\n]{1,200}(?P=ticks)"
# What may yet become a tag, a fence or a code span when more text comes.
_UNFINISHED = r"(?P<unfinished>(?:</?[a-z]{0,9}|`{1,20}|~{1,20}|``?[^`\n]{1,200}|``[^`\n]{1,200}`)\Z)"
_IN_PROSE = re.compile(f"{_UNFINISHED}|{_TAG}|{_FENCE}|{_SPAN}", re.IGNORECASE)
_IN_CODE = re.compile(rf"(?P<unfinished>(?:`{{1,20}}|~{{1,20}})\Z)|{_FENCE}")
_IN_REASONING = re.compile(rf"(?P<unfinished></?[a-z]{{0,9}}\Z)|{_TAG}", re.IGNORECASE)


def estimate_tokens(text: str) -> int:
    """A little more than today's tokenizers make of the text."""
    return (sum(text.encode(errors="replace").translate(_WEIGHTS)) + 99) // 100


def storable(text: str) -> str:
    """JSON can carry halves of surrogate pairs, which neither SQLite nor Telegram takes."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def strip_reasoning(text: str) -> str:
    """Drops reasoning blocks, closed or not, and all before a lone closing tag. Code is left alone."""
    visible = VisibleText()
    visible.feed(text + "\n")
    return visible.text


class VisibleText:
    """Strips reasoning from text that arrives in pieces, reading each piece a bounded number of times."""

    def __init__(self) -> None:
        self.length = 0
        self._parts: list[str] = []
        self._held = " "  # one character already read, for the fence's look-behind, then the undecided rest
        self._fence = ""
        self._reasoning = False

    @property
    def text(self) -> str:
        self._parts = ["".join(self._parts)]
        return self._parts[0].strip()

    def feed(self, piece: str) -> None:
        text, at = self._held + piece, 1
        while True:
            pattern = _IN_REASONING if self._reasoning else _IN_CODE if self._fence else _IN_PROSE
            found = pattern.search(text, at)
            end = found.start() if found else len(text)
            self._show(text[at:end])
            if found is None or found["unfinished"]:
                self._held = text[end - 1 :]
                return
            at, marks = found.end(), found.groupdict()
            if marks.get("closing") is None:
                self._show(found[0])
                if fence := marks["fence"]:
                    self._fence = fence if not self._fence else "" if self._fence in fence else self._fence
                continue
            if marks["closing"] and not self._reasoning:
                self._parts, self.length = [], 0
            self._reasoning = not marks["closing"]

    def _show(self, text: str) -> None:
        if text and not self._reasoning:
            self._parts.append(text)
            self.length += len(text)
