"""Reads and checks a models.toml."""

import difflib
import tomllib
from collections.abc import Collection
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

from catalog.models.entries import CatalogError

Table = dict[str, Any]
Tables = dict[str, Table]

LARGEST_FILE = 1_000_000
PROTOCOLS = ("openai", "responses", "anthropic", "gemini", "groq", "deepseek", "xai", "mistral")
PRICES = ("input_price", "output_price", "cache_read_price", "cache_write_price", "minute_price")
# A field takes a type, a few words, or whole numbers from a range.
FIELDS: dict[str, Table] = {
    "gateways": {"protocol": PROTOCOLS, "base_url": str, "key_variable": str, "request_limit": range(10**9)},
    "models": {
        **dict.fromkeys(("label", "description", "gateway", "model", "fallback"), str),
        **dict.fromkeys(("hidden", "vision"), bool),
        **dict.fromkeys(PRICES, float),
        **dict.fromkeys(("start_limit", "silence_limit", "time_limit"), range(1, 3601)),
        "tier": ("economy", "standard", "premium"),
        "kind": ("chat", "speech", "embedding"),
        "context": range(256, 10**9),
        "max_tokens": range(16, 10**9),
        "request_limit": range(10**9),
        "retires": date,
        "options": dict,
    },
}
WANTED = {
    str: "text in quotes",
    bool: "true or false, without quotes",
    float: "a number, 0 or more, without quotes",
    date: "a date such as 2027-06-30",
    dict: "a table such as { temperature = 0.5 }",
}


def spelling(name: str, known: Collection[str]) -> str:
    """The known name that differs from this one only in letter case, else this one."""
    return name if name in known else next((one for one in known if one.lower() == name.lower()), name)


def suggest(name: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(name, known, n=1)
    return f'did you mean "{close[0]}"?' if close else f"use one of: {', '.join(known)}."


def merge(path: Path, sections: dict[str, Tables]) -> None:
    """Lays the file's gateways and models over `sections`, field by field. A missing file adds nothing."""
    for written, tables in _parse(path).items():
        section = written.lower()
        if section not in FIELDS or not isinstance(tables, dict):
            raise CatalogError(f'{path}: {written!r} is not under a [models."id"] or [gateways.name] line.')
        for name, table in tables.items():
            if not isinstance(table, dict) or not name.isprintable() or name.split() != [name]:
                raise CatalogError(f'{path}: {name!r} needs a line [{section}."name"], with no spaces in it.')
            name = name.lower() if section == "gateways" else spelling(name, sections[section])
            merged = sections[section].setdefault(name, {})
            for field, value in table.items():
                try:
                    merged[field.lower()] = _checked(FIELDS[section], field.lower(), value)
                except ValueError as error:
                    raise CatalogError(f'{path}: in [{section}."{name}"], {error}') from None


def _parse(path: Path) -> Table:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise CatalogError(f"{path} is over 1 MB; keep only the models that you add or change.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise CatalogError(f"{path} cannot be read ({error.strerror}); mend that or remove it.") from None
    except UnicodeError:
        raise CatalogError(f"{path} is not UTF-8 text; save it again as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise CatalogError(f"{path} is not valid TOML; correct this: {error}.") from None


def _checked(fields: Table, field: str, value: Any) -> Any:
    rule = fields.get(field)
    if rule is None:
        if isinstance(value, dict):
            raise ValueError('a name with a dot in it needs quotes, as in [models."gpt-6.1-terra"].')
        if field in ("key", "api_key"):
            raise ValueError("a key does not belong; put it in .env and give its name as key_variable.")
        raise ValueError(f"there is no field {field!r}; {suggest(field, fields)}")
    if isinstance(value, str):
        value = " ".join((value.lower() if isinstance(rule, tuple) else value).split())
        with suppress(ValueError):
            value = date.fromisoformat(value) if rule is date else value
    if isinstance(rule, tuple):
        good, wanted = value in rule, f"one of: {', '.join(rule)}"
    elif isinstance(rule, range):
        good, wanted = type(value) is int and value in rule, f"a whole number from {rule[0]} to {rule[-1]:,}"
    elif rule is float:
        good, wanted = type(value) in (int, float) and 0 <= value < 10**9, WANTED[rule]
    else:
        good, wanted = type(value) is rule, WANTED[rule]
    if not good:
        raise ValueError(f"{field} must be {wanted}.")
    return value
