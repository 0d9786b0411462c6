"""From text in any script to hashed terms, with no need to know its language."""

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
_IS_UNSPACED = regex.compile(rf"[{_UNSPACED}]").match
_CHARACTER = regex.compile(r".\p{M}*")
# Marks that writers often leave out. Those of Indic scripts, Thai and kana are part of the spelling.
_UNWRITTEN = regex.compile(r"(?V1)[[\p{Mn}&&[\u0591-\u06ed]]\u0640\u00ad\u200c-\u200f\ufe0f]+")
_ACCENTS = regex.compile(r"[\u0300-\u036f\u0653-\u0655\u093c]+")
_VARIANTS = str.maketrans("đłøıħٱىیکة’٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹०१२३४५६७८९", "dloihاييكه'" + "0123456789" * 3)
_CLITICS = regex.compile(r"(?:[وف]?(?:[بك]?ال|لل)|[وبل]|ו?[בלמשכ]?ה?)(?=...)")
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
    spaced = "|".join(regex.escape(phrase) for phrase in ordered if not _IS_UNSPACED(phrase))
    unspaced = "|".join(regex.escape(phrase) for phrase in ordered if _IS_UNSPACED(phrase))
    return rf"(?:\b(?:{spaced})\b|{unspaced or '(?!)'})"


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
def listed(name: str) -> "regex.Pattern[str]":
    return regex.compile(any_of(entries(lists()[name])))


def _hash(term: str) -> int:
    return crc32(term.encode()) - 2**31


@lru_cache(maxsize=8192)
def forms(word: str, english: bool) -> tuple[int, ...]:
    """The terms of a word. Two words match if they share one.

    A short text does not reveal its language, so a word that may not be English gets every stem that it
    could have, and its first six letters for the languages and changes that no stemmer covers.
    """
    if _IS_UNSPACED(word):
        return (_hash(word),)
    with _STEMMING:
        bare = fold(word)
        stems = {_stemmer("english").stemWord(_irregular().get(bare, bare))}
        if not (english and word.isascii()) and not any(map(str.isdigit, word)):
            clitics = _CLITICS.match(word)
            root = word[clitics.end() :] if clitics else word
            guesses = {_stemmer(language).stemWord(root) for language in _LANGUAGES.split()}
            stems |= {fold(stem) for stem in (*guesses, root[:6]) if len(stem) > 2}
    return tuple(map(_hash, stems))


def _split(text: str) -> tuple[list[str], str | None]:
    """The words of lowered text, and the language whose grammar it shows most of."""
    words = _WORD.findall(text)
    distinct = set(words)
    shown = {language: len(distinct & grammar) for language, grammar in _grammar().items()}
    language = max(shown, key=shown.__getitem__)
    # One word proves little: "Ben" is a name as well as Turkish.
    enough = 1 if language == "english" or not text.isascii() else 2
    return words, language if shown[language] >= enough else None


def _pieces(word: str) -> list[str]:
    """A word itself, or the characters and pairs of a run that has no spaces."""
    if word.isascii() or not _IS_UNSPACED(word):
        return [word[:LONGEST_WORD]]
    characters = _CHARACTER.findall(word)
    pairs = list(map(str.__add__, characters, characters[1:]))
    return pairs + [c for c in characters if not pairs or "\u3400" <= c <= "\ud7af"]


def terms(text: str) -> set[int]:
    """What a passage is indexed under."""
    words, language = _split(lower(text))
    english = language == "english"
    kept = set(words) - _grammar()["english"] if english else set(words)
    return {term for word in kept for piece in _pieces(word) for term in forms(piece, english)}


def keywords(text: str) -> dict[str, tuple[int, ...]]:
    """The words of a lowered query that are worth searching for, in order, with their terms."""
    language = _split(text)[1]
    dropped = _grammar().get(language or "", frozenset())
    words = _WORD.findall(listed("small_talk").sub(" ", listed("phrases").sub(" ", text)))
    pieces = (piece for word in words if word not in dropped for piece in _pieces(word))
    return {piece: forms(piece, language == "english") for piece in pieces}


def name_term(word: str) -> int:
    """The term for a word in a speaker's or document's name."""
    return _hash("@" + fold(word))


@lru_cache(maxsize=256)
def name_terms(speaker: str) -> frozenset[int]:
    return frozenset(name_term(piece) for word in _WORD.findall(lower(speaker)) for piece in _pieces(word))


def matcher(words: str) -> Callable[[str], bool]:
    """A test for texts that hold all the words, in any order, ignoring case and accents.

    Each must start a word of the text, except in scripts without spaces. Raises ValueError if blank.
    """
    needles = {word.strip("\"'“”«».,;:!?()。、") or word for word in fold(words).split()}
    if not needles:
        raise ValueError("Name at least one word to look for.")
    starts = [
        regex.compile(rf"(?V1)(?<!{_LETTER}){regex.escape(needle)}").search
        for needle in needles
        if _IS_LETTER(needle)
    ]

    def matches(text: str) -> bool:
        text = fold(text)
        return all(needle in text for needle in needles) and all(start(text) for start in starts)

    return matches
