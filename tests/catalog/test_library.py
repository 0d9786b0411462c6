"""Loading litellm, which happens once, so in a process of its own."""

import sys
from subprocess import PIPE

FIRST_REPLY = """
import asyncio, os, pathlib
from catalog import CHAT, Catalog, Chain, Request

async def main():
    catalog = Catalog.load(os.environ, pathlib.Path())
    chain = Chain(catalog, lambda attempt: asyncio.sleep(0))
    await chain.ready()
    from litellm.types.llms import openai
    unbuilt = [kind for kind in vars(openai).values() if getattr(kind, "__pydantic_complete__", None) is False]
    hi = Request(messages=[{"role": "user", "content": "hi"}])
    await chain.walk([catalog.entries["gpt-6.2-sol"]], CHAT, compose=lambda *_: hi, accept=str, on_text=len)
    await chain.aclose()
    print(*(kind.__name__ for kind in unbuilt if kind.__pydantic_complete__))

asyncio.run(main())
"""


async def test_the_first_responses_stream_builds_no_large_class_on_the_event_loop(process, models):
    (process.folder / "models.toml").write_text('[gateways.openai]\nprotocol = "responses"\n')

    child = await process.spawn(command=(sys.executable, "-c", FIRST_REPLY), stdout=PIPE)
    built, _ = await child.communicate()

    assert child.returncode == 0 and [call.route for call in models.calls] == ["responses"]
    assert not {"ResponseCreatedEvent", "ResponsesAPIResponse"} & set(built.decode().split())
