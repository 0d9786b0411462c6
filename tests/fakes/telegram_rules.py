"""What Telegram refuses in a message, and how fast it lets a bot send."""

import math
import re
import time
from collections import defaultdict, deque
from html.parser import HTMLParser
from urllib.parse import urlsplit

MAX_ENTITIES = 100
HTML_TAGS = {
    "b": "bold",
    "strong": "bold",
    "i": "italic",
    "em": "italic",
    "u": "underline",
    "ins": "underline",
    "s": "strikethrough",
    "strike": "strikethrough",
    "del": "strikethrough",
    "a": "text_link",
    "span": "spoiler",
    "tg-spoiler": "spoiler",
    "tg-emoji": "custom_emoji",
    "code": "code",
    "pre": "pre",
    "blockquote": "blockquote",
}
ENTITY_TYPES = {
    *HTML_TAGS.values(),
    *("mention", "hashtag", "cashtag", "bot_command", "url", "email", "phone_number", "text_mention"),
    *("expandable_blockquote", "date_time"),
}
MARKDOWN_V2 = re.compile(
    r"\\(?P<escaped>.)|```(?:[^\s`]*\n)?(?P<pre>(?:\\.|[^\\`])*)```|`(?P<code>(?:\\.|[^\\`])*)`"
    r"|\]\((?:\\.|[^\\)])*\)|^(?:\*\*)?>|\|\||[*_~\[]|(?P<reserved>[\]()`>#+\-=|{}.!])",
    re.DOTALL | re.MULTILINE,
)


class Refusal(Exception):
    """An error response of the Bot API."""

    def __init__(self, code, description, **parameters):
        super().__init__(description)
        self.code, self.description, self.parameters = code, description, parameters


def bad(reason, **parameters):
    return Refusal(400, f"Bad Request: {reason}", **parameters)


def too_many(seconds):
    return Refusal(429, f"Too Many Requests: retry after {seconds}", retry_after=seconds)


def units(text):
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


class _Html(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.text, self.entities, self.open = "", [], []
        self.feed(source)
        self.close()
        if self.open:
            tag = self.open[-1][0]
            raise bad(f"can't parse entities: Can't find end tag corresponding to start tag \"{tag}\"")

    def handle_data(self, data):
        self.text += data

    def handle_starttag(self, tag, attrs):
        if tag not in HTML_TAGS:
            raise bad(f'can\'t parse entities: Unsupported start tag "{tag}"')
        self.open.append((tag, units(self.text), {"url": dict(attrs).get("href")} if tag == "a" else {}))

    def handle_endtag(self, tag):
        if not self.open or self.open[-1][0] != tag:
            raise bad("can't parse entities: Unmatched end tag")
        _, start, extra = self.open.pop()
        if length := units(self.text) - start:
            self.entities.append({"type": HTML_TAGS[tag], "offset": start, "length": length, **extra})


def _markdown_text(found):
    if found["reserved"]:
        raise bad(
            f"can't parse entities: Character '{found['reserved']}' is reserved "
            "and must be escaped with the preceding '\\'"
        )
    return found["escaped"] or re.sub(r"\\(.)", r"\1", found["pre"] or found["code"] or "")


def _check_url(url):
    if not url or url.startswith("/"):
        raise bad(f"entity URL '{url}' is invalid: URL host is empty")
    try:
        parts = urlsplit(url if re.match(r"[a-z]+://", url, re.IGNORECASE) else f"http://{url}")
        host = parts.hostname or ""
        sound = parts.port != 0 and (parts.scheme == "tg" or re.fullmatch(r"[\w-]+(\.[\w-]+)+\.?", host))
    except ValueError:
        sound = False
    if not sound or parts.scheme not in ("http", "https", "tg", "ton"):
        raise bad(f"entity URL '{url}' is invalid: Wrong HTTP URL")


def _check_entity(entity, encoded):
    if entity.get("type") not in ENTITY_TYPES:
        raise bad("can't parse MessageEntity: Unsupported type specified")
    start, length, size = entity["offset"], entity["length"], len(encoded) // 2
    if start < 0 or length < 0:
        raise bad(f"receive an entity with incorrect {'offset' if start < 0 else 'length'}")
    if start > size:
        raise bad(f"entity begins after the end of the text at UTF-16 offset {start}")
    if start + length > size:
        raise bad(
            f"entity beginning at UTF-16 offset {start} ends after the end of the text "
            f"at UTF-16 offset {start + length}"
        )
    for verb, edge in (("begins", start), ("ends", start + length)):
        if edge < size and 0xDC <= encoded[2 * edge] <= 0xDF:
            raise bad(f"entity {verb} in a middle of a UTF-16 symbol")
    if entity["type"] == "text_link":
        _check_url(entity.get("url", ""))


def formatted(text, entities=None, parse_mode=None, limit=4096, too_long="message is too long"):
    """The text and entities that a user would see. MarkdownV2 gives its text only.

    Like Telegram, this trims blank space from the ends and ignores entities past the hundredth.
    """
    if re.search("[\ud800-\udfff]", text):
        raise bad("strings must be encoded in UTF-8")
    if len(text.encode()) > 32768:
        raise bad("text is too long")
    entities, mode = entities or [], (parse_mode or "").lower()
    if mode == "html":
        parsed = _Html(text)
        text, entities = parsed.text, parsed.entities
    elif mode == "markdownv2":
        text = MARKDOWN_V2.sub(_markdown_text, text)
    elif mode not in ("", "markdown"):
        raise bad("unsupported parse_mode")
    else:
        encoded = text.encode("utf-16-be")
        for entity in entities:
            _check_entity(entity, encoded)
    first_entity = min((entity["offset"] for entity in entities), default=len(text))
    lead = min(len(text) - len(text.lstrip(" \n")), first_entity)
    text = text[lead:].rstrip(" \n")
    if len(text) > limit:
        raise bad(too_long)
    end = lead + units(text)
    return text, [
        {**entity, "offset": entity["offset"] - lead, "length": min(entity["length"], end - entity["offset"])}
        for entity in entities[:MAX_ENTITIES]
        if entity["length"] and entity["offset"] < end
    ]


def keyboard(markup):
    """The rows of an inline keyboard; none for any other kind of markup."""
    rows = (markup or {}).get("inline_keyboard", [])
    for button in (button for row in rows for button in row):
        if set(button) <= {"text"}:
            raise bad("can't parse inline keyboard button: Text buttons are unallowed in the inline keyboard")
        if not 1 <= len(button.get("callback_data", "-").encode()) <= 64:
            raise bad("BUTTON_DATA_INVALID")
    return [row for row in rows if row]


class Flood:
    """Telegram's published rates. The size of a tolerated burst is not published; these are estimates."""

    CHAT_BURST = 10
    OVERALL_BURST = 60

    def __init__(self, scale):
        self.scale = scale
        self._drained = defaultdict(float)
        self._recent = defaultdict(lambda: deque(maxlen=40))

    def message(self, chat_id):
        """Counts a send or an edit, or refuses it."""
        rates = [(None, 30, self.OVERALL_BURST), (chat_id, 1, self.CHAT_BURST)]
        self._count(rates, ("messages", chat_id), [(20, 60)] if chat_id < 0 else [])

    def action(self, chat_id):
        """Counts a draft or a typing action, or refuses it."""
        self._count([], ("actions", chat_id), [(20, 5), (40, 30)])

    def _count(self, rates, kind, windows):
        if not self.scale:
            return
        now, recent = time.monotonic() * self.scale, self._recent[kind]
        waits = [self._drained[key] - (burst - 1) / rate - now for key, rate, burst in rates]
        waits += [recent[-most] + seconds - now for most, seconds in windows if len(recent) >= most]
        if (wait := max(waits, default=0)) > 0:
            raise too_many(math.ceil(wait / self.scale))
        recent.append(now)
        for key, rate, _ in rates:
            self._drained[key] = max(self._drained[key], now) + 1 / rate
