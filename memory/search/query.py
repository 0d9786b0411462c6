"""What a query asks for: its words, its dates, and whether it is about the people in the chat."""

import re
from dataclasses import dataclass
from datetime import tzinfo

from memory.search import words
from memory.search.dates import Span, find_dates

MOST_CHARS = 1000
MOST_WORDS = 48

# Words that would pass for something else: "will" and "may" unless written as a name or a month,
# the "I" that means anybody, and the "today" of a greeting.
_MISLEADING = re.compile(
    r"\bwill\b|(?<!\d )(?<!in |of )(?<!last )\bmay\b(?! \d)|^(?:Will|May)(?= (?:I|we|you|it|the|my)\b)"
    r"|(?i:\bhow (?:do|can|should) i\b|\bhow are you(?: doing)? today)"
)


@dataclass(frozen=True)
class Query:
    words: dict[str, tuple[int, ...]]
    date_words: dict[str, tuple[int, ...]]
    """These may match, as in "the exam is on 5 March", but need not."""
    spans: list[Span]
    personal: bool


def parse(text: str, now: float, zone: tzinfo) -> Query:
    """Of a long text only the start and the end are read, since that is where people put the question."""
    if len(text) > MOST_CHARS:
        text = f"{text[: MOST_CHARS // 2]} {text[-MOST_CHARS // 2 :]}"
    text = " ".join(words.lower(_MISLEADING.sub(" ", text)).split())
    spans, rest, written = find_dates(words.join_pages(text), now, zone)
    found = [*words.keywords(rest).items()]
    del found[MOST_WORDS // 2 : -MOST_WORDS // 2]
    return Query(dict(found), words.keywords(written), spans, words.is_personal(text))
