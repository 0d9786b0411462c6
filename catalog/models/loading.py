"""Builds gateways and entries from the settings, both models.toml files and litellm's price map."""

import json
import re
from collections.abc import Mapping
from datetime import date
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from catalog.models.entries import CatalogError, Entry, Gateway
from catalog.models.files import PROTOCOLS, Table, Tables, merge, spelling, suggest

ENDPOINT = "endpoint"
PREMIUM_PRICE = 4
MAP_PRICES = {
    "input_price": ("input_cost_per_token", 1e6),
    "output_price": ("output_cost_per_token", 1e6),
    "cache_read_price": ("cache_read_input_token_cost", 1e6),
    "cache_write_price": ("cache_creation_input_token_cost", 1e6),
    "minute_price": ("input_cost_per_second", 60),
}


def load(env: Mapping[str, str], folder: Path) -> tuple[dict[str, Gateway], dict[str, Entry]]:
    """`env` holds no blank values. Raises CatalogError."""
    sections: dict[str, Tables] = {"gateways": {}, "models": {}}
    merge(Path(__file__).parent.with_name("models.toml"), sections)
    _add_endpoint(env, sections)
    path = folder / "models.toml"
    merge(path, sections)
    models, embedding = sections["models"], env.get("REMEMBOT_EMBEDDING_MODEL")
    gateways = {name: _gateway(name, table, env, path) for name, table in sections["gateways"].items()}
    if embedding and spelling(embedding, models) not in models:
        provider, _, model = embedding.partition("/")
        if ENDPOINT in gateways:
            models[embedding] = {"gateway": ENDPOINT, "kind": "embedding"}
        elif model and provider in gateways:
            models[embedding] = {"gateway": provider, "model": model, "kind": "embedding"}
    prices, entries = _price_map(), {}
    for name, table in models.items():
        where, gateway = f'{path}: in [models."{name}"],', table.get("gateway", "").lower()
        if gateway not in gateways:
            raise CatalogError(f"{where} the gateway is missing or unknown; {suggest(gateway, gateways)}")
        fallback, kind = spelling(table.get("fallback", ""), models), table.get("kind", "chat")
        if fallback and (fallback not in models or models[fallback].get("kind", "chat") != kind):
            peers = [one for one in models if models[one].get("kind", "chat") == kind]
            raise CatalogError(f'{where} fallback "{fallback}" is no {kind} model; {suggest(fallback, peers)}')
        model = table.get("model") or name
        fields: Table = {"request_limit": sections["gateways"][gateway].get("request_limit")}
        fields |= _known(prices, gateways[gateway], model) | table
        price = fields.get("input_price") or 0
        fields.setdefault("tier", "premium" if price >= PREMIUM_PRICE else "standard" if price >= 1 else "economy")
        fields |= {"label": table.get("label") or name, "gateway": gateway, "model": model}
        fields |= {"fallback": fallback or None, "request_limit": fields["request_limit"] or None}
        entries[name] = Entry(id=name, **fields)
    return gateways, entries


def _add_endpoint(env: Mapping[str, str], sections: dict[str, Tables]) -> None:
    base, model = env.get("REMEMBOT_API_BASE"), env.get("REMEMBOT_API_MODEL")
    if model and not base:
        raise CatalogError("REMEMBOT_API_MODEL needs REMEMBOT_API_BASE, such as http://localhost:11434/v1.")
    if base and not model and "REMEMBOT_EMBEDDING_MODEL" not in env:
        raise CatalogError("REMEMBOT_API_BASE needs REMEMBOT_API_MODEL, the model's name on that server.")
    if base:
        sections["gateways"][ENDPOINT] = {}
    if model:
        replaced = sections["models"].pop(spelling(model, sections["models"]), {})
        table = {"gateway": ENDPOINT, "description": "On this bot's own endpoint"}
        sections["models"] = {model: table | {"fallback": replaced.get("fallback", "")}} | sections["models"]


def _gateway(name: str, table: Table, env: Mapping[str, str], path: Path) -> Gateway:
    prefix = "REMEMBOT" if name == ENDPOINT else re.sub(r"\W", "_", name.upper())
    base_variable, key_variable = f"{prefix}_API_BASE", table.get("key_variable") or f"{prefix}_API_KEY"
    if not re.fullmatch(r"[A-Z][A-Z0-9_]*|[A-Za-z0-9_]{1,30}", key_variable):
        raise CatalogError(f"{path}: key_variable of gateway {name} must be a name, such as {prefix}_API_KEY.")
    key = env.get(key_variable := key_variable.upper(), "")
    if not re.fullmatch(r"[!-~]*", key):
        raise CatalogError(f"{key_variable} holds a space or an odd character; copy the key again.")
    protocol = table.get("protocol", PROTOCOLS[0])
    try:
        base_url = _base_url(env.get(base_variable) or table.get("base_url", ""), protocol)
    except ValueError:
        source = base_variable if base_variable in env else f"{path}: base_url of gateway {name}"
        raise CatalogError(f"{source} must be an address such as https://example.com/v1.") from None
    # OpenAI's own host refuses tools with reasoning on /chat/completions.
    own_host = protocol == "openai" and urlsplit(base_url).hostname == "api.openai.com"
    return Gateway(
        name=name,
        protocol="responses" if own_host else protocol,
        base_url=base_url,
        base_variable=base_variable,
        key_variable=key_variable,
        key=key,
        is_set_up=bool(key) or not table.get("key_variable"),
    )


def _base_url(written: str, protocol: str) -> str:
    """The address with the version that litellm expects for the protocol. Raises ValueError."""
    parts = urlsplit(url := written.rstrip("/"))
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or re.search(r"[\s?#]", url):
        raise ValueError
    if protocol == "anthropic":
        return url.removesuffix("/messages").removesuffix("/v1")
    if url.endswith("/chat/completions") or re.search(r"/v\d", parts.path):
        return url.removesuffix("/chat/completions")
    return url + ("/v1beta" if protocol == "gemini" else "/v1")


def _price_map() -> Tables:
    spec = find_spec("litellm")
    if spec is None or spec.origin is None:
        raise CatalogError("litellm is not installed; install Remembot again.")
    prices: Tables = json.loads(Path(spec.origin).with_name("model_prices_and_context_window_backup.json").read_bytes())
    return prices


def _known(prices: Tables, gateway: Gateway, model: str) -> Table:
    """The fields that litellm's map has for the model, under the gateway's name or its host's."""
    host = (urlsplit(gateway.base_url).hostname or "").split(".")[-2:][0]
    provider = "openai" if gateway.protocol == "responses" else gateway.protocol
    # Speaking OpenAI's protocol says nothing about whose prices a server charges.
    for name in (gateway.name, host, *([] if gateway.protocol == "openai" else [provider])):
        row = prices.get(f"{name}/{model}") or prices.get(model, {})
        if row.get("litellm_provider") == name:
            break
    else:
        return {"vision": gateway.name == ENDPOINT}
    fields: Table = {ours: round(row[key] * per, 9) for ours, (key, per) in MAP_PRICES.items() if key in row}
    if row.get("max_input_tokens"):
        fields["context"] = row["max_input_tokens"]
    if row.get("max_output_tokens"):
        fields["max_tokens"] = min(Entry.max_tokens, row["max_output_tokens"])
    if row.get("deprecation_date"):
        fields["retires"] = date.fromisoformat(row["deprecation_date"])
    return fields | {"vision": bool(row.get("supports_vision"))}
