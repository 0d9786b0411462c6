"""Reading a model's tool call: generous about its shape, strict about its being complete."""

import json
import re
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

from catalog import Json, Reply, Request, WrongAnswer, estimate_tokens


class Task:
    """A prompt and the one tool that its answer must call."""

    def __init__(self, prompt: str, tool: str, properties: Json, required: list[str]) -> None:
        self._prompt = files(__package__).joinpath("prompts", prompt).read_text("utf-8")
        self._name = tool
        parameters = {"type": "object", "properties": properties, "required": required}
        function = {"name": tool, "description": "Store the result.", "parameters": parameters}
        self._tool = {"type": "function", "function": function}
        self.tokens = estimate_tokens(self._prompt + json.dumps(self._tool)) + 60
        """What a request takes before any material, tags and framing included."""

    def request(self, material: str) -> Request:
        messages = [{"role": "system", "content": self._prompt}, {"role": "user", "content": material}]
        return Request(messages=messages, tools=[self._tool], forced_tool=self._name)

    def calls(self, reply: Reply) -> list[dict[str, Any]]:
        """The arguments of each call to the tool. Cut-off JSON is never repaired: it would lose facts."""
        if reply.cut_off:
            raise WrongAnswer("the reply was cut off")
        try:
            found = [
                arguments
                for call in reply.tool_calls
                if call.name.rpartition(".")[2] == self._name
                for arguments in _objects(call.arguments)
            ]
        except (ValueError, RecursionError):
            raise WrongAnswer("the arguments are not complete JSON") from None
        if not found:
            raise WrongAnswer(f"{self._name} was not called")
        return found


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, str):
        yield from _objects(json.loads(value, strict=False))
    elif isinstance(value, list) and value:
        for item in value:
            yield from _objects(item)
    elif isinstance(value, dict):
        yield value
    else:
        raise WrongAnswer("the arguments are not an object")


def numbers(value: Any) -> set[int]:
    """From a list of numbers, a single one, or either written as text."""
    if isinstance(value, list):
        return {number for item in value if not isinstance(item, list) for number in numbers(item)}
    if isinstance(value, str) and re.fullmatch(r"[\d\s,#\[\]\"']*", value):
        return {int(digits) for digits in re.findall(r"\d+", value) if len(digits) < 9}
    return {int(value)} if type(value) is int or (type(value) is float and value.is_integer()) else set()
