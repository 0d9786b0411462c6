"""Markdown as models write it: CommonMark, less the rules that would swallow visible text.

HTML, character references and reference definitions stay as they were written.
"""

import re
from typing import Any

from markdown_it import MarkdownIt, rules_block
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

# The parser discards what lies deeper than its own limit, so nesting stops being read a little sooner.
MAX_DEPTH = 16
# Some mixtures of quotes and plain lines make the parser read the same lines again and again.
MAX_READINGS_PER_LINE = 20
LITERAL = re.compile(
    r"""
      (?: (?<=[A-Za-z]:)(?=\\) | (?=\\\\?[^\W_]) ) (?:\\\*?|[\w.$-])+   # C:\_dir\*.txt, \\host\share
    | \\ (?P<escaped>[*_`~\#|$>])
    | \\\\?                                                             # \(x\), \d\.\d
    | (?<=[A-Za-z0-9)\]]) (?<!\*\*[A-Z]) \*\*? (?=[A-Za-z0-9])          # 2*3*4, x**2, but not **S**mart
    | (?<=[)\]]) \*\*? (?=\()                                           # (a+b)*(c+d)
    | (?<=/) (?: \*(?!\*) | \*\*(?=/) )                                 # src/**/*.py
    | __[A-Za-z0-9]\w{0,60}?__(?!_)                                     # __init__
    """,
    re.VERBOSE,
)
QUOTE = re.compile(r">>?(?:\s|$)")
CELL_PART = re.compile(r"\\\||`[^`]*`|.")


class TooIntricate(Exception):
    """Reading this text as Markdown would take too long."""


class _Parser(MarkdownIt):
    """Leaves addresses as written, for the renderer to judge."""

    def validateLink(self, url: str) -> bool:  # noqa: N802
        return True

    def normalizeLink(self, url: str) -> str:  # noqa: N802
        return url

    def normalizeLinkText(self, link: str) -> str:  # noqa: N802
        return link


def _literal(state: StateInline, silent: bool) -> bool:
    found = LITERAL.match(state.src, state.pos, state.posMax)
    if found:
        if not silent:
            state.pending += found["escaped"] or found[0]
        state.pos = found.end()
    return bool(found)


def _limits(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    state.env["readings"] -= 1
    if state.env["readings"] < 0:
        raise TooIntricate
    return not silent and state.level >= MAX_DEPTH and rules_block.paragraph(state, line, end, silent)


def _line(state: StateBlock, line: int) -> str:
    return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]]


def _quote(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Wants a space after the mark, so that `>=3` and `>>> x` keep theirs."""
    return bool(QUOTE.match(_line(state, line))) and rules_block.blockquote(state, line, end, silent)


def _cells(line: str, most: int) -> list[str]:
    cells: list[list[str]] = [[]]
    parts = CELL_PART.findall(line.strip().removeprefix("|"))
    for part in parts[:-1] if parts[-1:] == ["|"] else parts:
        if part == "|" and len(cells) < most:
            cells.append([])
        else:
            cells[-1].append(part.replace("\\|", "|"))
    return ["".join(cell).strip() for cell in cells]


def _table(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Makes one token of a table. Cells past the last column join it, where the stock rule drops them."""
    found = rules_block.table(state, line, end, True)
    if found and not silent:
        rules = _cells(_line(state, line + 1), len(state.src))
        last = line + 2
        while last < end and state.sCount[last] >= state.blkIndent and "|" in _line(state, last):
            last += 1
        token = state.push("table", "table", 0)
        token.map, state.line = [line, last], last
        token.meta["right"] = [rule.endswith(":") and not rule.startswith(":") for rule in rules]
        token.meta["rows"] = [
            [_parser.inline.parse(cell, _parser, state.env, []) for cell in _cells(_line(state, n), len(rules))]
            for n in (line, *range(line + 2, last))
        ]
    return found


_parser = _Parser("commonmark", {"html": False, "maxNesting": MAX_DEPTH + 4})
_parser.enable(["table", "strikethrough"]).disable(["reference", "entity", "html_block", "html_inline"])
_parser.inline.ruler.at("escape", _literal)
_parser.block.ruler.at("table", _table, {"alt": ["paragraph"]})
_parser.block.ruler.at("blockquote", _quote, {"alt": ["paragraph", "blockquote", "list"]})
_parser.block.ruler.before("table", "limits", _limits, {"alt": ["paragraph", "blockquote"]})


def parse(markdown: str) -> list[Token]:
    """markdown-it's tokens, or `TooIntricate`.

    A table is one token: `meta["rows"]` holds each cell's inline tokens, header first, and
    `meta["right"]` says which columns are right-aligned.
    """
    env: dict[str, Any] = {"readings": MAX_READINGS_PER_LINE * (markdown.count("\n") + 10)}
    return _parser.parse(markdown, env)
