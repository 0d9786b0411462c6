"""What a tool is."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from catalog import Json
from memory import Db, Memory, Scope

Effect = Callable[[Db, Scope], str]
"""A change, made in the transaction that ends the turn. Returns its confirmation for the user."""


@dataclass(frozen=True, kw_only=True)
class Context:
    memory: Memory
    scope: Scope
    user_id: int
    zone: ZoneInfo
    effects: list[Effect]


@dataclass(frozen=True, kw_only=True)
class Tool:
    description: str
    parameters: dict[str, str]
    """Names and descriptions. Every value is text, and empty when the model leaves it out."""
    required: list[str]
    run: Callable[[Context, dict[str, str]], Awaitable[str]]
    """Changes nothing itself, but may add an effect. Raises ValueError to tell the model what is wrong."""

    def schema(self, name: str) -> Json:
        properties = {key: {"type": "string", "description": text} for key, text in self.parameters.items()}
        parameters = {"type": "object", "properties": properties, "required": self.required}
        function = {"name": name, "description": self.description, "parameters": parameters}
        return {"type": "function", "function": function}
