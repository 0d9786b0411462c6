"""A real chain in front of the fake model server."""

import json
from dataclasses import replace

import pytest

from catalog import CHAT, MEMORY, Catalog, Chain, NoModelAnswered, Request, WrongAnswer

GATEWAYS = ("groq", "openai", "anthropic", "gemini", "deepseek", "xai", "mistral", "endpoint")
FIRST, SECOND = "gpt-oss-120b", "gpt-6-luna"
QUICK_CHAT = replace(CHAT, pauses=(0,))
QUICK_MEMORY = replace(MEMORY, pauses=(0, 0, 0))
HI = Request(messages=[{"role": "user", "content": "hi"}])
SAVE_MEMORY = {
    "name": "save_memory",
    "parameters": {
        "type": "object",
        "properties": {
            "history_entry": {"type": "string"},
            "memory_update": {"type": "array", "items": {"type": "string"}},
        },
    },
}
TOOLS = [{"type": "function", "function": SAVE_MEMORY}]
SAVE = Request(messages=[{"role": "user", "content": "I keep bees"}], tools=TOOLS, forced_tool="save_memory")
BEES = {"history_entry": "Talked about bees.", "memory_update": ["Keeps bees"]}
# One entry for each way of talking to a model.
PROTOCOLS = {
    "groq": "gpt-oss-120b",
    "openai": "gpt-6.2-sol",
    "responses": "sol-by-responses",
    "anthropic": "claude-sonnet-4-6",
    "gemini": "gemini-3.5-flash-lite",
    "deepseek": "deepseek-flash",
    "xai": "grok-4.7",
    "mistral": "mistral-large-4",
    "endpoint": "local-model",
}
each_protocol = pytest.mark.parametrize("entry", PROTOCOLS.values(), ids=PROTOCOLS)
each_format = pytest.mark.parametrize("entry", [*PROTOCOLS.values()][:5], ids=[*PROTOCOLS][:5])
whole_and_streamed = pytest.mark.parametrize("on_text", [None, len], ids=["whole", "streamed"])


def saved(reply):
    try:
        return json.loads(reply.tool_calls[0].arguments)
    except (IndexError, ValueError):
        raise WrongAnswer from None


async def failure_of(walk):
    with pytest.raises(NoModelAnswered) as raised:
        await walk
    return raised.value


class Rig:
    def __init__(self, models, folder):
        self.models, self.folder, self.attempts = models, folder, []
        self.set_up(
            toml=f"""
            [gateways.responses]
            protocol = "responses"
            base_url = "{models.url}/openai"
            key_variable = "OPENAI_API_KEY"
            [models.sol-by-responses]
            gateway = "responses"
            model = "gpt-6.2-sol"
            """
        )

    def set_up(self, *gateways, toml="", **env):
        (self.folder / "models.toml").write_text(toml)
        self.catalog = Catalog.load(self.models.env(*gateways or GATEWAYS) | env, self.folder)
        self.chain = Chain(self.catalog, self._record)

    async def _record(self, attempt):
        self.attempts.append(attempt)

    @property
    def outcomes(self):
        return [attempt.outcome for attempt in self.attempts]

    def chat(self, *ids, request=HI, policy=QUICK_CHAT, accept=lambda reply: reply, **more):
        more.setdefault("compose", lambda *_: request)
        return self.chain.walk([self.catalog.entries[name] for name in ids], policy, accept=accept, **more)

    def save(self, *ids, policy=QUICK_MEMORY, **more):
        ids = ids or [entry.id for entry in self.catalog.memory_route(self.catalog.entries["claude-haiku-5-5"])]
        return self.chat(*ids, request=SAVE, policy=policy, accept=saved, **more)
