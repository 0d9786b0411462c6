"""The model's tools. A module in this package that defines `TOOL` is one."""

import importlib
import json
import pkgutil
from typing import Any

from bot.tools._tool import Context, Effect, Tool
from catalog import Json, Reply, ToolCall, WrongAnswer, storable

__all__ = ["SCHEMAS", "Context", "Effect", "check", "run"]

MAX_CALLS = 10

_NAMES = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]
_TOOLS: dict[str, Tool] = {name: importlib.import_module(f"{__name__}.{name}").TOOL for name in _NAMES}
SCHEMAS = [tool.schema(name) for name, tool in _TOOLS.items()]


def check(reply: Reply) -> Reply:
    """A chat reply is visible text, or calls that can be run."""
    if len(reply.tool_calls) > MAX_CALLS:
        raise WrongAnswer("too many tool calls")
    for call in reply.tool_calls:
        _arguments(call)
    return reply


async def run(context: Context, call: ToolCall) -> Json:
    """The tool's message. Arguments that make no sense are explained, for the model to correct."""
    tool, given = _TOOLS[call.name], _arguments(call)
    arguments = {name: storable(str(given.get(name) or "")).strip() for name in tool.parameters}
    try:
        result = await tool.run(context, arguments)
    except ValueError as error:
        result = f"Error: {error}"
    return {"role": "tool", "tool_call_id": call.id, "content": result}


def _arguments(call: ToolCall) -> dict[str, Any]:
    try:
        arguments = json.loads(call.arguments or "{}")
    except (ValueError, RecursionError):
        arguments = None
    if call.name not in _TOOLS or not isinstance(arguments, dict):
        raise WrongAnswer("not a valid tool call")
    return arguments
