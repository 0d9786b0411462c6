"""Loads litellm: late, offline and silent."""

import gc
import logging
import os
import threading
import warnings
from typing import Any

_lock = threading.Lock()
_litellm: Any = None


def loaded() -> Any:
    """litellm, or None before `load` has finished."""
    return _litellm


def load() -> None:
    """Blocks for seconds the first time, so call it in a thread."""
    global _litellm
    with _lock:
        if _litellm is not None:
            return
        os.environ.update(LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")
        # Their records and warnings quote requests, replies and addresses.
        for name in ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy", "openai._base_client"):
            logging.getLogger(name).disabled = True
        warnings.filterwarnings("ignore", message="Pydantic serializer warnings")
        import litellm

        litellm.suppress_debug_info = True
        # Its half a million objects live for ever; scanning them would stall the event loop at times.
        gc.freeze()
        _litellm = litellm


async def close() -> None:
    """Closes the connections and the background task that litellm keeps for the process."""
    if _litellm is not None:
        from litellm.litellm_core_utils.logging_worker import GLOBAL_LOGGING_WORKER

        await GLOBAL_LOGGING_WORKER.stop(discard_pending=True)
        await _litellm.close_litellm_async_clients()
        _litellm.in_memory_llm_clients_cache.flush_cache()
