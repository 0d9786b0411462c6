"""The save_memory call, and the checks that it passes before anything is written."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from catalog import Reply, WrongAnswer, strip_reasoning
from memory import facts
from memory.consolidation.arguments import Task, numbers
from memory.secrets import MASK, mask
from memory.text import one_line

TASK = Task(
    "save.md",
    "save_memory",
    {
        "history_entry": {"type": "string"},
        "memory_update": {"type": "array", "items": {"type": "string"}},
        "obsolete": {"type": "array", "items": {"type": "integer"}},
    },
    required=["history_entry", "memory_update"],
)
MAX_ENTRY_LENGTH = 6000
MAX_FACTS = 200
MAX_DEPTH = 6

_DECORATION = re.compile(r"^\s*(?:[-*+•]\s+|\d{1,3}[.)]\s+)?(?:\[\d{4}-\d\d-\d\d(?: \d\d:\d\d)?\]\s*)?")
_NOTHING = re.compile(r"\W*+(?:none|null|nil|undefined|n/?a|string|empty|true|false)?\W*", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"""\W*+(?: unchanged | unknown | tbd | todo | placeholder | same\ as\ before | fact\ ?\d* | memory_update
      | nothing (?:\ (?:new|else|notable|worth\ \w+|to\ \w+))*
      | no\ (?:new|lasting)\ (?:facts|information) \b .*+
      | (?:there\ (?:are|is|were)\ )? no\ (?:(?:new|lasting|relevant|further|memory)\ )*
        (?:changes?|updates?|facts?|information|memor(?:y|ies))
        (?:\ (?:needed|required|found|provided|learned|to\ \w+))?
    )\W*""",
    re.IGNORECASE | re.VERBOSE,
)
_TEXT_KEYS = {"fact", "text", "content", "value", "memory", "summary", "entry"}


@dataclass(frozen=True, kw_only=True)
class Proposal:
    entry: str
    facts: list[str]
    obsolete: set[int]
    """Numbers from the request's list of facts."""


def verify(reply: Reply) -> Proposal:
    """Several calls are merged; one bad call among them refuses them all."""
    entries: list[str] = []
    offered: list[str] = []
    obsolete: set[int] = set()
    for call in TASK.calls(reply):
        entry = one_line(" ".join(_lines(call.get("history_entry"))))
        if not _has_words(entry):
            raise WrongAnswer("history_entry is missing or has no words")
        entries.append(entry)
        offered += _lines(call.get("memory_update"))
        obsolete |= numbers(call.get("obsolete"))

    entry = " ".join(dict.fromkeys(entries))
    new = [text for text in offered if _is_fact(text)]
    if len(entry) > MAX_ENTRY_LENGTH or len(new) > MAX_FACTS or any(len(t) > facts.MAX_LENGTH for t in new):
        raise WrongAnswer("the result is far too long")
    # A correction whose new half is junk would only destroy the old fact.
    return Proposal(entry=entry, facts=new, obsolete=obsolete if new or not offered else set())


def _has_words(text: str) -> bool:
    words = text.replace(MASK, "")
    return any(character.isalpha() for character in words) and not _NOTHING.fullmatch(words)


def _is_fact(text: str) -> bool:
    return _has_words(text) and not _PLACEHOLDER.fullmatch(text.replace(MASK, ""))


def _lines(value: Any, label: str = "", depth: int = 0) -> Iterator[str]:
    """Readable lines from text, Markdown bullets, lists or objects."""
    if depth > MAX_DEPTH:
        raise WrongAnswer("the arguments are nested too deeply")
    if isinstance(value, str) and value.lstrip().startswith(('["', '{"', "[{")):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            raise WrongAnswer("a field holds incomplete JSON") from None
    if isinstance(value, list):
        for item in value:
            if isinstance(item, dict):  # One object in a list is one fact, however many fields it has.
                yield from filter(None, ["; ".join(_lines(item, label, depth + 1))])
            else:
                yield from _lines(item, label, depth + 1)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _lines(item, label if name.lower() in _TEXT_KEYS else f"{label}{name}: ", depth + 1)
    elif value is not None:
        for line in mask(strip_reasoning(str(value))).splitlines():
            text = one_line(_DECORATION.sub("", line))
            if text and not re.match(r"#+ ", text) and not (label and text.lower() in ("none", "null")):
                yield one_line(label + text)
