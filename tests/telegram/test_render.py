import itertools
import random
import re

import pytest

from bot.telegram.render import MAX_MARKDOWN, plain, render
from bot.telegram.split import Piece
from tests.fakes.telegram_rules import formatted, units


def covered(piece, entity):
    start = 2 * entity["offset"]
    return piece.text.encode("utf-16-le")[start : start + 2 * entity["length"]].decode("utf-16-le")


def checked(markdown):
    """The pieces, once Telegram's rules have passed them unchanged."""
    pieces = render(markdown)
    assert pieces or not markdown.strip()
    for piece in pieces:
        assert piece.text.strip() and units(piece.text) <= 4096
        assert formatted(piece.text, list(piece.entities)) == (piece.text, list(piece.entities))
        for outer, inner in itertools.combinations(piece.entities, 2):
            end = outer["offset"] + outer["length"]
            if inner["offset"] < end:
                kinds = {outer["type"], inner["type"]}
                same_start = inner["offset"] == outer["offset"]
                assert same_start or inner["offset"] + inner["length"] <= end
                assert len(kinds) == 2 and ("blockquote" in kinds or not kinds & {"code", "pre"})
    return pieces


def shown(markdown):
    (piece,) = checked(markdown)
    return piece.text, [(entity["type"], covered(piece, entity)) for entity in piece.entities]


def test_markdown_becomes_entities_counted_in_utf16():
    text, entities = shown("# 🐢 Plan\n\n**a** *b* ~~c~~ `d` [e](https://example.com/é)\n> f\n> > g")

    assert text == "🐢 Plan\n\na b c d e\nf\ng"
    assert entities == [
        *[("bold", "🐢 Plan"), ("bold", "a"), ("italic", "b"), ("strikethrough", "c")],
        *[("code", "d"), ("text_link", "e"), ("blockquote", "f\ng")],
    ]


@pytest.mark.parametrize(
    "text",
    [
        "set max_size so that 2*n < 10",
        "List<String> and <div>\n<b>x</b> &amp; <!-- y --></div>",
        "<think>a</think>b",
        "2*3*4, x**2 + y**2, (a+b)*(c+d)*e",
        "__init__.py and __name__",
        "a || b || c",
        r"C:\Users\_me\.config\*.txt, \\host\share, src\pkg\__init__.py",
        r"\(x\) matches \d+\.\d",
        "src/*.py, lib/**/*.js",
        'see [a][1]\n\n[1]: https://example.com "Title"\n[^2]: note',
        "3. c\n7. g\n7) h",
        ">=3.11\n>>> print(1)",
        "👩‍👩‍👧 🇻🇳",
        "**unfinished [link](https://exa",
        "#",
        "```",
    ],
)
def test_text_that_only_looks_like_markup_is_shown_as_written(text):
    assert shown(text) == (text, [])


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("[a](foo.md)", "a (foo.md)"),
        ("[a](javascript:alert(1))", "a (javascript:alert(1))"),
        ("[a](tg://user?id=1)", "a (tg://user?id=1)"),
        ("[a](http://localhost:8000)", "a (http://localhost:8000)"),
        ("[a](https://bank.com@evil.com)", "a (https://bank.com@evil.com)"),
        ("[An](mailto:an@example.com) <bo@example.com>", "An (an@example.com) bo@example.com"),
        (r"5 \* 3 \* 2", "5 * 3 * 2"),
        ("a\ud83d b \ud83d\udc22", "a\ufffd b 🐢"),
        ("- a\n  - b\n-\n- c\r\n\r\nd", "• a\n    • b\n• \n• c\n\nd"),
        ("\u200b", "\ufffd"),
    ],
)
def test_what_telegram_cannot_format_stays_readable(markdown, text):
    assert shown(markdown) == (text, [])


def test_titles_alt_text_and_bare_addresses_are_shown():
    text, entities = shown('![a cat](https://a.com/c.png "Tom") [](https://b.com)')

    assert text == "a cat (Tom) https://b.com"
    assert entities == [("text_link", "a cat"), ("text_link", "https://b.com")]


def test_code_is_never_inside_emphasis_or_a_link():
    assert shown("**a `b` c** [`d`](https://a.com)")[1] == [
        *[("bold", "a "), ("code", "b"), ("bold", " c"), ("text_link", "d")]
    ]


def test_bold_works_beside_chinese_and_around_commands():
    assert shown("这是**重点**内容 **/new**")[1] == [("bold", "重点"), ("bold", "/new")]


def test_bold_may_end_at_a_bracket_or_after_an_initial():
    assert shown("**API**(x) **S**mart")[1] == [("bold", "API"), ("bold", "S")]


def test_a_narrow_table_is_aligned_with_wide_characters_counted():
    text, entities = shown("| City | n |\n|---|--:|\n| 東京 | 5 |\n| **Hue** | 120 |\n| ☀️ |")

    assert text == "City    n\n----  ---\n東京    5\nHue   120\n☀️"
    assert entities == [("pre", text)]


def test_a_wide_table_becomes_a_block_for_each_row_and_keeps_surplus_cells():
    long = "a remark that is too long for a phone"

    text, entities = shown(f"| Name | Note |\n|-|-|\n| An | {long} |\n| `a|b` | x || y |")

    assert text == f"Name: An\nNote: {long}\n\nName: a|b\nNote: x || y"
    assert entities == [("bold", "Name: An"), ("bold", "Name: "), ("code", "a|b")]


@pytest.mark.parametrize(("code", "joint"), [("\n".join(["    x = f(1)"] * 500), "\n"), ("x" * 6000, "")])
def test_a_long_code_block_keeps_its_language_and_indentation(code, joint):
    pieces = checked(f"```python\n{code}\n```")

    assert len(pieces) == 2 and joint.join(piece.text for piece in pieces) == code
    for piece in pieces:
        assert piece.entities == ({"type": "pre", "language": "python", "offset": 0, "length": len(piece.text)},)


@pytest.mark.parametrize(
    ("unit", "joint"),
    [
        ("one two\nthree four", "\n\n"),
        ("one two three", "\n"),
        ("seven", " "),
        ("🐢", ""),
        ("👩‍👩‍👧‍👦", ""),
        ("🇻🇳", ""),
    ],
)
def test_cuts_fall_on_the_largest_boundary(unit, joint):
    pieces = checked(joint.join([unit] * 3000))

    assert len(pieces) > 1 and joint.join(piece.text for piece in pieces) == joint.join([unit] * 3000)
    assert all(piece.text.startswith(unit) and piece.text.endswith(unit) for piece in pieces)


def test_formatting_past_a_hundred_entities_moves_to_the_next_piece():
    assert [len(piece.entities) for piece in checked("**word** " * 400)] == [100] * 4


def test_long_addresses_are_spread_over_pieces():
    pieces = checked(f"[a](https://a.com/{'x' * 2000}) " * 9)

    assert [len(piece.entities) for piece in pieces] == [3, 3, 3]


def test_plain_reads_no_markdown():
    assert plain("**a** `b`") == [Piece("**a** `b`", ())]
    assert plain(" \n") == render(" \n") == []


@pytest.mark.parametrize(
    "markdown",
    [
        "> " * 500 + "end",
        "- " * 500 + "end",
        "".join(f"{'  ' * depth}- a\n" for depth in range(40)) + "  " * 40 + "end",
        "![" * 200 + "end" + "](a)" * 200,
        "*a " * 600 + "end" + " a*" * 600,
        "> # a\nb\n" * 300 + "end",
        "e" + "\u0301" * 9000 + "end",
        "**a** " * (MAX_MARKDOWN // 5) + "end",
    ],
    ids=range(8),
)
def test_extreme_input_keeps_its_text(markdown):
    assert "end" in "".join(piece.text for piece in checked(markdown))


SCRAPS = [
    *" \n\n\n\t*_`~[]()<>|\\!#&;:-=\"'",
    *("**", "__", "~~", "```", "\n```", "\n\n", "\n> ", "\n- ", "\n# ", "\n    ", "\n|-|-|\n", "\n|", "|\n"),
    *("](", "![", "](https://a.com/", "]: ", ' "', '")', "🐢", "\ud83d", "\r", "\0", "\u200b", "\u00a0"),
]


def scribble(rng, words, depth=0):
    """Well-formed Markdown and scraps of it, nested, around numbered words."""
    if depth > 3 or rng.random() < 0.4:
        return next(words) if rng.random() < 0.5 else rng.choice(SCRAPS)
    shape = rng.choice(
        [
            *("{}{}{}", "{} {} {}", " **{} {}** ", " *{}{}* ", "~~{}~~", "`{}`", "\n```{}\n{}\n```\n"),
            *("[{}](https://a.com/{})", '[{}]({} "{}")', "![{}](https://a.com {})", "<ab:{}>", "\n[{}]: {}\n"),
            *("\n> {}\n> {}", "\n- {}\n  - {}", "\n|{}|{}|\n|-|-|\n|{}|{}|{}|\n|{}|\n", "\n## {}\n"),
        ]
    )
    return shape.format(*(scribble(rng, words, depth + 1) for _ in range(shape.count("{}"))))


@pytest.mark.parametrize("seed", range(4))
def test_no_word_is_ever_dropped_and_every_piece_is_valid(seed):
    rng = random.Random(seed)
    for size in [3] * 150 + [300]:
        words = (f"w{number}x" for number in itertools.count())
        markdown = "".join(scribble(rng, words) for _ in range(size))
        for text in (markdown, markdown[: rng.randrange(len(markdown) + 1)]):
            kept = "".join(piece.text + str(piece.entities) for piece in checked(text))
            assert set(re.findall(r"w\d+x", text)) <= set(re.findall(r"w\d+x", kept)), repr(text)
