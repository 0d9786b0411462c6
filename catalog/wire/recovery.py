"""Finds a tool call that a model wrote as text."""

import json
import re
from typing import Any

from catalog.exchange import Json

_OBJECT = re.compile(r'\{\s*"')
_FUNCTION = re.compile(r"""<(?:function|invoke)(?:=|\s+name=)["']?([\w.-]+)""")
_PARAMETER = re.compile(r"""<parameter(?:=|\s+name=)["']?(\w+)["']?>""")


def recover(text: str, function: Json) -> str | None:
    """The arguments, as JSON, if the text holds exactly one complete call to the function.

    Nothing is repaired: a call that was cut off would be saved as if it were whole.
    """
    name, properties = function["name"], function.get("parameters", {}).get("properties", {})
    if _FUNCTION.findall(text) not in ([], [name], [f"functions.{name}"]):
        return None
    try:
        as_xml = _PARAMETER.search(text) and _FUNCTION.search(text)
        arguments = _from_xml(text, properties) if as_xml else _from_json(text, name)
        if isinstance(arguments, dict) and arguments.keys() & properties.keys():
            return json.dumps(arguments, ensure_ascii=False)
    except (ValueError, RecursionError):
        pass
    return None


def _from_json(text: str, name: str) -> Any:
    if not (start := _OBJECT.search(text)):
        return None
    value, end = json.JSONDecoder(strict=False).raw_decode(text, start.start())
    if "{" in text[end:]:
        return None
    if isinstance(value.get("function"), dict):
        value = value["function"]
    for key in ("arguments", "parameters", "input", name):
        if key in value and value.get("name", name) in (name, f"functions.{name}"):
            return json.loads(value[key], strict=False) if isinstance(value[key], str) else value[key]
    return value if value.get("name", name) == name else None


def _from_xml(text: str, properties: Json) -> Any:
    pieces = _PARAMETER.split(text)
    if not re.search("</(function|invoke)>", pieces[-1]):
        return None
    arguments = {}
    for key, piece in zip(pieces[1::2], pieces[2::2], strict=True):
        value = piece[: piece.index("</parameter>")].strip()
        structured = properties.get(key, {}).get("type") != "string" and value.startswith(("[", "{"))
        arguments[key] = json.loads(value, strict=False) if structured else value
    return arguments
