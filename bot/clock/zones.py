"""Finds a time zone from what a person typed."""

import re
import tomllib
import unicodedata
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo

MAX_NAME = 100
MAX_CHOICES = 8
OFFSET = re.compile(r"(?:utc|gmt)?([+-])([0-9]{1,2})(?:[:.]?([0-9]{1,2}))?")
PLAIN_LETTERS = str.maketrans({"đ": "d", "ł": "l", "ı": "i", "ø": "o", "&": "and"})
HINT = "Try a large city near you, or a zone name such as Europe/Berlin."


def find_zone(name: str) -> ZoneInfo:
    """The zone for an IANA name, a city, a country or a whole-hour offset such as UTC+7.

    Its `key` finds the same zone again. Raises ValueError with a sentence for the person who asked.
    """
    name = " ".join(name[:MAX_NAME].replace("−", "-").split())
    if key := _keys().get(name.lower().replace(" ", "_")):
        return ZoneInfo(key)
    if offset := OFFSET.fullmatch(name.lower().replace(" ", "")):
        sign, hours, minutes = offset.groups("0")
        # The Etc zones count hours west of Greenwich.
        key = _keys().get(f"etc/gmt{'-' if sign == '+' else '+'}{int(hours)}")
        if not key or int(minutes):
            raise ValueError(f"An offset must be whole hours, from UTC-12 to UTC+14. {HINT}")
        return ZoneInfo(key)
    places = _places()
    # In "Portland, Maine" each part narrows the choice.
    first, *others = (places.get(_fold(part), ("", []))[1] for part in name.split(","))
    keys = [key for key in first if all(key in other for other in others)]
    if len(keys) == 1:
        return ZoneInfo(keys[0])
    if keys:
        more = ", and more" if len(keys) > MAX_CHOICES else ""
        choices = ", ".join(keys[:MAX_CHOICES]) + more
        raise ValueError(f"“{name}” could mean several time zones: {choices}. Name one, or your city.")
    close = get_close_matches(_fold(name.split(",")[0].split("/")[-1]), places, cutoff=0.75)
    advice = f"Did you mean {' or '.join(places[match][0] for match in close)}?" if close else HINT
    raise ValueError(f"I don't know a time zone for “{name}”. {advice}")


@cache
def _keys() -> dict[str, str]:
    """IANA names by their lower case. Only these are ever opened."""
    keys = files("tzdata").joinpath("zones").read_text("utf-8").split()
    # IANA's EST and MST have no summer time, unlike the places of most people who type them.
    return {key.lower(): key for key in keys if key not in ("EST", "MST", "Factory")}


@cache
def _places() -> dict[str, tuple[str, list[str]]]:
    """The spelling and the zones of each place, by its folded name. Later sources win."""
    countries = dict(_table("iso3166.tab"))
    by_country: dict[str, list[str]] = {}
    for code, _, key, *_ in _table("zone.tab"):
        by_country.setdefault(countries[code], []).append(key)
    current = [key for keys in by_country.values() for key in keys]
    regions = tuple({key.split("/")[0] + "/" for key in current})
    former = [key for key in _keys().values() if key.startswith(regions)]
    by_city = {key.split("/")[-1].replace("_", " "): [key] for key in former + current}
    listed: dict[str, list[str]] = {}
    for key, names in tomllib.loads(files("bot.clock").joinpath("cities.toml").read_text("utf-8")).items():
        for name in names.split(","):
            listed.setdefault(name.strip(), []).append(key)
    return {_fold(name): (name, keys) for name, keys in (by_city | by_country | listed).items()}


def _table(name: str) -> list[list[str]]:
    lines = files("tzdata.zoneinfo").joinpath(name).read_text("utf-8").splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]


def _fold(name: str) -> str:
    """Without case, accents, spaces or punctuation, and with "Saint" as "St"."""
    letters = unicodedata.normalize("NFKD", name.casefold().replace("saint", "st")).translate(PLAIN_LETTERS)
    return "".join(filter(str.isalnum, letters))
