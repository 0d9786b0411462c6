"""Names what went wrong with a request, from whatever litellm raised."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from catalog.models.entries import Entry, Gateway

RETRIED = {"rate_limited", "unavailable", "cut"}
PASSING = RETRIED | {"timeout"}
WRONG = {"empty", "wrong_answer", "tool_use_failed", "too_large", "rejected", "no_forcing", "no_tools"}
OF_GATEWAY = {"bad_key", "no_credit"}
REMEDIES = {
    "bad_key": "{gateway.name} refuses the key; put a working one in {gateway.key_variable} and restart.",
    "no_credit": "The {gateway.name} account is out of credit; top it up or change {gateway.key_variable}.",
    "retired": "{gateway.name} does not offer {entry.model} (any more); name a current model in its place.",
    "forbidden": "{gateway.key_variable} may not use {entry.model}; check the account's plan and rights.",
    "bad_address": "There is no model API at the address of {gateway.name}; check {gateway.base_variable}.",
}
# litellm rewrites some statuses, so the provider's code and wording go first.
_WORDINGS = {
    "too_large": r"request.too.large|context.(length|window|size)|prompt is too long|input token count"
    r"|maximum prompt length|(entity|payload) too large",
    "no_credit": r"insufficient.(quota|balance|credits)|credit balance is too low|(any|available) credits",
    "bad_key": r"(invalid|incorrect).api.key|api.key.(not valid|expired|invalid)",
    "no_forcing": r"tool.choice",
    "no_tools": r"not support (tools|tool use|function call)|support tool use",
    "retired": r"model_not_found|decommissioned|model.not.exist|invalid.model",
    "rejected": r"moderation|support image",
}
_STATUSES = {401: "bad_key", 402: "no_credit", 403: "forbidden", 413: "too_large", 429: "rate_limited"}
_LIMIT = re.compile(r"(?:limit|length is|length of|allowed \(|tokens >|n_ctx\W+|size \() ?(\d{3,9})\b")


@dataclass(eq=False)
class Failure(Exception):
    """Holds none of the provider's message, which may quote the user."""

    kind: str
    status: int | None = None
    retry_after: float | None = None
    token_limit: int | None = None
    generation: str = ""
    """What Groq's model wrote in place of a call."""

    def __repr__(self) -> str:
        return f"Failure({self.kind})"

    def __str__(self) -> str:
        return self.kind


def remedy(kind: str, entry: Entry, gateway: Gateway) -> str | None:
    return REMEDIES.get(kind, "").format(entry=entry, gateway=gateway) or None


@contextmanager
def translated(unexplained: str = "unavailable") -> Iterator[None]:
    """Turns anything raised by a litellm call into a Failure: its exceptions share no base class."""
    try:
        yield
    except Exception as error:
        raise _classify(error, unexplained) from None


def _classify(error: Any, unexplained: str) -> Failure:
    causes: list[Any] = []
    while error is not None and len(causes) < 8:
        causes.append(error)
        error = getattr(error, "original_exception", None) or error.__cause__ or error.__context__
    bodies = [body for cause in causes if isinstance(body := getattr(cause, "body", None), dict)]
    for body in bodies:
        if "failed_generation" in body or body.get("code") == "tool_use_failed":
            return Failure("tool_use_failed", 400, generation=str(body.get("failed_generation") or ""))

    error = getattr(causes[0], "original_exception", None) or causes[0]
    status = status if isinstance(status := getattr(error, "status_code", None), int) else None
    # Only the start: further on, some servers quote the request.
    said = " ".join([*(str(body.get("code")) for body in bodies), str(error)[:600]]).lower()
    kind = next((kind for kind, wording in _WORDINGS.items() if re.search(wording, said)), None)
    if status is None or status == 408 or status >= 500:
        kind = kind if kind in ("too_large", "no_credit") else unexplained
    elif kind is None and status in (404, 405):
        kind = "retired" if "model" in said and "<html" not in said else "bad_address"
    kind = kind or _STATUSES.get(status or 0, "rejected")

    headers = [getattr(cause, "litellm_response_headers", None) or {} for cause in causes]
    wait = next((str(found["retry-after"]) for found in headers if "retry-after" in found), "")
    asked = re.fullmatch(r"(\d+(?:\.\d+)?)", wait) or re.search(r"retry in (\d+(?:\.\d+)?)s", said)
    limit = _LIMIT.search(said)
    return Failure(kind, status, min(float(asked[1]), 3600) if asked else None, int(limit[1]) if limit else None)
