"""Loads litellm: late, offline and silent."""

import asyncio
import gc
import importlib
import logging
import os
import threading
import warnings
from collections.abc import Collection
from typing import Any

# What litellm would import on the event loop, at the first call that needs it.
LATE_MODULES = (
    "anyio._backends._asyncio",
    "litellm.completion_extras.litellm_responses_transformation.transformation",
    "litellm.llms.anthropic.chat.handler",
    "litellm.llms.groq.chat.transformation",
    "litellm.llms.gemini.chat.transformation",
    "litellm.llms.vertex_ai.context_caching.vertex_ai_context_caching",
    "litellm.llms.openai.responses.transformation",
)

_lock = threading.Lock()
_litellm: Any = None


def loaded() -> Any:
    """litellm, or None before `load` has finished."""
    return _litellm


def load(protocols: Collection[str]) -> None:
    """Blocks for a second or more the first time, so call it in a thread. `protocols` are those in use."""
    global _litellm
    with _lock:
        if _litellm is None:
            # Its objects live for ever. Scanning them doubles the import's time, and would stall the loop later.
            gc.disable()
            try:
                _litellm = _import(protocols)
                gc.freeze()
            finally:
                gc.enable()


def _import(protocols: Collection[str]) -> Any:
    os.environ.update(LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")
    # Their records and warnings quote requests, replies and addresses.
    for name in ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy", "openai._base_client"):
        logging.getLogger(name).disabled = True
    warnings.filterwarnings("ignore", module=r"(litellm|pydantic)\b")
    import litellm

    litellm.suppress_debug_info = True
    # Its tokenizers take half a second to load, on the event loop, for counts that we do not use.
    litellm.disable_token_counter = True
    # Any call would still load one vocabulary only to pass it along, and the import leaves another lying about.
    vars(litellm.main)["encoding"] = None
    vars(litellm.utils).pop("json_data", None)
    for name in LATE_MODULES:
        importlib.import_module(name)
    asyncio.run(_rehearse(litellm, protocols))
    return litellm


async def close() -> None:
    """Closes the connections and the background task that litellm keeps for the process."""
    if _litellm is not None:
        await _release(_litellm)


async def _rehearse(litellm: Any, protocols: Collection[str]) -> None:
    """Makes litellm build its classes and certificate store now. No socket is opened."""
    from litellm.llms.custom_httpx.http_handler import get_ssl_configuration
    from litellm.types.llms.openai import ResponseCreatedEvent, ResponsesAPIResponse

    get_ssl_configuration()
    if "responses" in protocols:  # litellm can mock no stream of that kind.
        ResponseCreatedEvent.model_rebuild()
        ResponsesAPIResponse.model_rebuild()
    call = {"messages": [{"role": "user", "content": "Hi"}], "api_key": "-", "api_base": "http://127.0.0.1"}
    litellm.network_mock = True
    try:
        await litellm.acompletion("openai/rehearsal", **call)
        # A call to Anthropic parses a second copy of the price map, which other protocols can do without.
        streamed = "anthropic/rehearsal" if "anthropic" in protocols else "openai/rehearsal"
        async for _ in await litellm.acompletion(streamed, stream=True, mock_response="Hi", **call):
            pass
    finally:
        litellm.network_mock = False
        await _release(litellm)


async def _release(litellm: Any) -> None:
    from litellm.litellm_core_utils.logging_worker import GLOBAL_LOGGING_WORKER

    await asyncio.sleep(0.01)  # The last call hands its record to the worker late, which would restart it.
    await GLOBAL_LOGGING_WORKER.stop(discard_pending=True)
    await litellm.close_litellm_async_clients()
    litellm.in_memory_llm_clients_cache.flush_cache()
    await asyncio.sleep(0)  # each dropped client starts a last task
