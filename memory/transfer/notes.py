"""Reads the Markdown in which nanobot, Hermes Agent and Remembot keep facts and history."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, tzinfo
from itertools import groupby, pairwise

from memory.text import one_line
from memory.transfer.records import ImportedEntry, ImportedFact

HEADING = re.compile(r" {0,3}(#{1,6})\s+(.*)")
BULLET = re.compile(r"(\s*)(?:[-*+•]|[0-9]{1,3}[.)])(?:\s+|$)(.*)")
STAMP = re.compile(r"\s*(?:[-*] )?\[([0-9]{4}-[0-9]{2}-[0-9]{2}[^\]]*)\]")
MOMENT = re.compile(r"[0-9-]{10}(?:[ T][0-9]{2}:[0-9]{2}(?::[0-9.]+(?:Z|[+-][0-9:]{5})?)?)?")
RULE = re.compile(r"[-=*_|:\s]{3,}")
# What nanobot's templates hold before anyone fills them in: boxes, prompts in brackets, notes on the file.
UNFILLED = re.compile(r"\[ ?\]( .*)?|\([^()]*\)|[^:]*: \((your|preferred|what you|IDEs)\b[^()]*\)")
ABOUT_THE_FILE = re.compile(r"[*_]?((Edit this|This) file|Information about the user (to|goes))\b")
# Headings that add nothing to the facts beneath them.
GENERAL = re.compile(r"((user|basic|important|general) )?(information|notes|facts|profile)", re.IGNORECASE)
MAX_DEPTH = 8


def lines_of(text: str) -> list[str]:
    """The lines without HTML comments or trailing space."""
    first, *rest = text.split("<!--")
    kept = [piece.partition("-->")[2] if "-->" in piece else f"<!--{piece}" for piece in rest]
    return [line.rstrip() for line in "".join([first, *kept]).splitlines()]


def moment(stamp: str, zone: tzinfo) -> float | None:
    """The time with which a stamp such as "2027-01-02 14:05 to 15:00" begins, if it is a real one."""
    if found := MOMENT.match(one_line(stamp)):
        with suppress(ValueError):
            time = datetime.fromisoformat(found[0])
            if 1970 < time.year < 9000:
                return time.replace(tzinfo=time.tzinfo or zone).timestamp()
    return None


def entries(lines: list[str], zone: tzinfo) -> Iterator[ImportedEntry]:
    """An entry runs from a stamp to the next stamp or blank line. One with no stamp shares the last."""
    at = None
    pending: list[str] = []
    for line in [*lines, ""]:
        stamp = STAMP.match(line)
        if stamp or not line:
            if text := one_line(" ".join(pending)):
                yield ImportedEntry(text, at)
            pending = []
        if stamp:
            at = moment(stamp[1], zone)
            pending.append(line[stamp.end() :] if at else line)
        elif pending or not (HEADING.match(line) or RULE.fullmatch(line)):
            pending.append(line)


def facts(lines: list[str]) -> Iterator[ImportedFact]:
    """Hermes Agent's entries between section signs, or else each bullet, paragraph and table row."""
    if "§" in lines:
        texts = [" ".join(group) for is_sign, group in groupby(lines, "§".__eq__) if not is_sign]
    else:
        paths = [path for path in _outline(lines) if not UNFILLED.fullmatch(path[-1])]
        # A bullet that leads into others is said as part of each of them.
        leaves = [path for path, after in pairwise([*paths, []]) if after[: len(path)] != path or after == path]
        texts = [": ".join([*(step.rstrip(":") for step in path[:-1]), path[-1]]) for path in leaves]
    return (ImportedFact(one_line(text), None) for text in texts if text.strip())


def _outline(lines: list[str]) -> Iterator[list[str]]:
    """Each statement, after the headings and bullets that it stands under."""
    above: list[tuple[int, str]] = []
    for number, (depth, text) in enumerate(_blocks(lines)):
        text = re.sub(r"^\*\*([^*]+)\*\*", r"\1", re.sub(r"^\[[xX]\] ", "", one_line(text)))
        above = [step for step in above if step[0] < depth][:MAX_DEPTH]
        if depth < 0:
            if not GENERAL.fullmatch(text) and (number, depth) != (0, -6):
                above.append((depth, text))
        elif text and not (depth == 0 and ABOUT_THE_FILE.match(text)):
            if depth == 0 and not text.endswith(":"):
                yield [*(step for _, step in above), text]
            else:
                above.append((depth, text))
                yield [step for _, step in above]


def _blocks(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Wrapped lines joined, by depth: headings below 0, paragraphs at 0, bullets and table rows above."""
    depth, fenced = 0, False
    pending: list[str] = []
    for line, following in pairwise([*lines, "", ""]):
        if line.lstrip().startswith("```"):
            fenced = not fenced
            continue
        heading, bullet, row = HEADING.match(line), BULLET.match(line), line.startswith("|")
        if (fenced and line) or not (heading or bullet or row or not line or RULE.fullmatch(line)):
            pending.append(line)
            continue
        if pending:
            yield depth, " ".join(pending)
        depth, pending = 0, []
        if heading:
            yield len(heading[1]) - 7, heading[2]
        elif RULE.fullmatch(line):
            continue
        elif bullet:
            depth, pending = len(bullet[1].expandtabs(4)) + 1, [bullet[2]]
        elif row:
            yield (1 if RULE.fullmatch(following) else 2), line.strip("| ")
