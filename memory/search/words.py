"""From text in any script to hashed terms, with no need to know its language."""

import re
import threading
import tomllib
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any
from zlib import crc32

import regex
import Stemmer

_LANGUAGES = (
    "german dutch swedish spanish portuguese french italian polish turkish finnish hungarian indonesian "
    "russian greek arabic hindi tamil"
)
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]"
_WORD = regex.compile(rf"(?V1){_LETTER}+|[[{_UNSPACED}]--\p{{P}}]+")
_IS_LETTER = regex.compile(rf"(?V1){_LETTER}").match
is_unspaced = regex.compile(rf"[{_UNSPACED}]").match
_CHARACTER = regex.compile(r".\p{M}*")
# Marks that writers often leave out. Those of Indic scripts, Thai and kana are part of the spelling.
_UNWRITTEN = regex.compile(r"(?V1)[[\p{Mn}&&[\u0591-\u06ed]]\u0640\u00ad\u200c-\u200f\ufe0f]+")
_ACCENTS = regex.compile(r"[\u0300-\u036f\u0653-\u0655\u093c]+")
_VARIANTS = str.maketrans("đłøıħٱىیکة’٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹०१२३४५६७८९", "dloihاييكه'" + "0123456789" * 3)
# Articles, prepositions and endings that Arabic and Hebrew write as part of the word.
_AFFIXES = regex.compile(r"^(?:[وف]?(?:[بك]?ال|لل)|[وبل]|ו?[בלמשכ]?ה?)(?=...)|(?<=...)(?:ة|ات|ت(?:ي|ك|ها?|نا)|ים|ות)$")
_PAGE = regex.compile(
    r"(?|\b(?:page|p\.|seite|p[aá]gina|stron\w+|страниц\w|стр\.) ?(\d+)|第?(\d{1,6}) ?(?:[页頁]|ページ))"
)
_STEMMING = threading.Lock()
LONGEST_WORD = 40


@cache
def lists() -> dict[str, Any]:
    return tomllib.loads(files("memory.search").joinpath("languages.toml").read_text("utf-8"))


def lower(text: str) -> str:
    """One spelling for each letter case and Unicode form, with accents kept."""
    if text.isascii():
        return text.lower()
    text = _UNWRITTEN.sub("", unicodedata.normalize("NFKC", text))
    return text.replace("İ", "i").replace("’", "'").casefold()


def fold(text: str) -> str:
    """Like `lower`, and without accents or variant letters."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFD", lower(text)))
    return unicodedata.normalize("NFC", bare).translate(_VARIANTS)


def entries(listed: str) -> list[str]:
    return [entry.replace("_", " ") for entry in lower(listed).split()]


def any_of(phrases: Iterable[str]) -> str:
    """A pattern for the longest of the phrases, as whole words where the script has spaces."""
    ordered = sorted(phrases, key=len, reverse=True)
    spaced = "|".join(re.escape(phrase) for phrase in ordered if not is_unspaced(phrase))
    unspaced = "|".join(re.escape(phrase) for phrase in ordered if is_unspaced(phrase))
    return rf"(?<!\w)(?:{spaced or '(?!)'})(?!\w)|{unspaced or '(?!)'}"


@cache
def _grammar() -> dict[str, frozenset[str]]:
    return {language: frozenset(entries(listed)) for language, listed in lists()["grammar"].items()}


@cache
def _irregular() -> dict[str, str]:
    families = (family.split(":") for family in lists()["irregular"].split())
    return {form: base for base, *forms in families for form in forms}


@cache
def _stemmer(language: str) -> Any:
    return Stemmer.Stemmer(language, 0)


@cache
def _listed(name: str) -> frozenset[str]:
    return frozenset(entries(lists()[name]))


@cache
def _pattern(name: str, ascii_only: bool = False) -> re.Pattern[str]:
    return re.compile(any_of(entry for entry in _listed(name) if entry.isascii() or not ascii_only))


def _hash(term: str) -> int:
    return crc32(term.encode()) - 2**31


@lru_cache(maxsize=8192)
def _forms(word: str, english: bool) -> tuple[int, ...]:
    """The terms of a word. Two words match if they share one.

    A short text does not reveal its language, so a word that may not be English also gets every stem that
    it could have, and its first six letters for the languages and changes that no stemmer covers.
    """
    if is_unspaced(word):
        return (_hash(word),)
    bare = fold(word)
    with _STEMMING:
        stems = {_stemmer("english").stemWord(_irregular().get(bare, bare))}
        if not (english and word.isascii()) and not any(map(str.isdigit, word)):
            roots = {word, _AFFIXES.sub("", word)}
            guesses = {_stemmer(language).stemWord(root) for language in _LANGUAGES.split() for root in roots}
            shortest = 2 if len(word) < 5 else 3
            stems |= {"~" + fold(stem) for stem in (*guesses, word[:6]) if len(stem) >= shortest}
    return tuple(sorted(map(_hash, stems)))


def _language(words: set[str]) -> tuple[frozenset[str], bool]:
    """The grammar words of the language that a text shows most of, and whether it is clearly English."""
    shown = {language: words & grammar for language, grammar in _grammar().items()}
    english = len(shown.pop("english"))
    other = max(shown, key=lambda language: len(shown[language]))
    # One plain word proves little: "Ben" is a name as well as Turkish.
    if len(shown[other]) > english and (len(shown[other]) > 1 or not "".join(shown[other]).isascii()):
        return _grammar()[other], False
    return _grammar()["english"], english > len(shown[other])


def _pieces(word: str) -> list[str]:
    """A word itself, or the characters and pairs of a run that has no spaces."""
    if word.isascii() or not is_unspaced(word):
        return [word[:LONGEST_WORD]]
    characters = _CHARACTER.findall(word)
    pairs = list(map(str.__add__, characters, characters[1:]))
    return pairs + [c for c in characters if not pairs or "\u3400" <= c <= "\ud7af"]


def terms(text: str) -> set[int]:
    """What a passage is indexed under."""
    words = set(_WORD.findall(lower(text)))
    grammar, english = _language(words)
    kept = words - grammar if english else words
    return {term for word in kept for piece in _pieces(word) for term in _forms(piece, english)}


def keywords(text: str) -> dict[str, tuple[int, ...]]:
    """The words of a lowered query that are worth searching for, in order, with their terms."""
    grammar, english = _language(set(_WORD.findall(text)))
    words = [word for word in _WORD.findall(_pattern("filler", text.isascii()).sub(" ", text)) if word not in grammar]
    if _listed("remarks").issuperset(words):
        return {}
    return {piece: _forms(piece, english) for word in words for piece in _pieces(word)}


def is_personal(text: str) -> bool:
    """Whether lowered text speaks of "I" or "we"."""
    if not text.isascii() and _pattern("personal_unspaced").search(text):
        return True
    return not _listed("personal").isdisjoint(_WORD.findall(text))


def join_pages(text: str) -> str:
    """Lowered text with "page 200" as one word, so that no other 200 names that page."""
    return _PAGE.sub(r" page\1 ", text)


def name_term(word: str) -> int:
    """The term for a word in a speaker's or document's name."""
    return _hash("@" + fold(word))


@lru_cache(maxsize=256)
def name_terms(speaker: str) -> frozenset[int]:
    return frozenset(name_term(piece) for word in _WORD.findall(join_pages(lower(speaker))) for piece in _pieces(word))


def matcher(words: str) -> Callable[[str], bool]:
    """A test for texts that hold all the words, in any order, ignoring case and accents.

    Each must start a word of the text, except in scripts without spaces. Raises ValueError if blank.
    """
    needles = {word.strip("\"'“”«».,;:!?()。、") or word for word in fold(words).split()}
    if not needles:
        raise ValueError("Name at least one word to look for.")
    starts = [
        regex.compile(rf"(?V1)(?<!{_LETTER}){regex.escape(needle)}").search for needle in needles if _IS_LETTER(needle)
    ]

    def matches(text: str) -> bool:
        text = fold(text)
        return all(needle in text for needle in needles) and all(start(text) for start in starts)

    return matches
