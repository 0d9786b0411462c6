"""Settings, models.toml and the routes."""

from datetime import date

import pytest

from catalog import Catalog, CatalogError
from catalog.models import routes

PROVIDERS = ("ANTHROPIC", "OPENAI", "GEMINI", "DEEPSEEK", "GROQ", "XAI", "MISTRAL")
ALL_KEYS = {f"{name}_API_KEY": f"secret-{name}" for name in PROVIDERS}
ENDPOINT = {"REMEMBOT_API_BASE": "http://localhost:11434", "REMEMBOT_API_MODEL": "qwen3:8b"}
OWN = """[gateways.home]
base_url = "http://localhost:8080"

[models."my-1.5"]
label = "Piñata"
tier = "standard"
gateway = "home"
fallback = "gpt-6-luna"
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(routes, "today", lambda: date(2027, 1, 2))

    def load(env=ALL_KEYS, toml=""):
        (tmp_path / "models.toml").write_bytes(toml.encode() if isinstance(toml, str) else toml)
        return Catalog.load(env, tmp_path)

    return load


def ids(route):
    return [entry.id for entry in route]


def test_the_shipped_entries_are_priced_and_current(load):
    catalog = load()

    assert len(catalog.choices()) == 16 and catalog.notices() == []
    assert all((entry.tier == "premium") == (entry.input_price >= 4) for entry in catalog.choices())
    assert ids(catalog.memory_route(catalog.default)) == [
        *(entry.id for entry in catalog.entries.values() if entry.hidden),
        "gpt-6-luna",
        "claude-haiku-5-5",
        "claude-sonnet-5-5",
    ]
    assert sorted(catalog.secrets) == sorted(ALL_KEYS.values()) and "secret-" not in repr(catalog)


@pytest.mark.parametrize("env", [*({name: "k"} for name in ALL_KEYS), ENDPOINT], ids=[*PROVIDERS, "endpoint"])
def test_any_one_key_serves_chat_pictures_and_memory(load, env):
    catalog = load(env)
    default = catalog.default

    assert len(catalog.chat_route(default, default)) >= min(2, len(catalog.choices()))
    assert catalog.chat_route(default, default, vision=True)
    assert {entry.gateway for entry in catalog.memory_route(default)} == {default.gateway}


def test_no_key_loads_but_has_no_default(load):
    catalog = load({"GROQ_API_KEY": " "})

    with pytest.raises(CatalogError, match=r"GROQ_API_KEY.*REMEMBOT_API_BASE"):
        _ = catalog.default


def test_chat_tries_fallbacks_then_the_default_then_each_other_gateway(load):
    catalog = load({"ANTHROPIC_API_KEY": "k", "GROQ_API_KEY": "k", "GEMINI_API_KEY": "k"})

    route = catalog.chat_route(catalog.entries["qwen3.8-27b"], catalog.default)

    assert ids(route) == ["qwen3.8-27b", "gpt-oss-120b", "claude-sonnet-5-5", "gemini-3.5-flash-lite"]


def test_chat_never_falls_back_to_a_hidden_or_premium_entry(load):
    catalog = load(toml='[models.gpt-6-luna]\nfallback = "memory/gpt-oss-20b"')

    for first in catalog.choices():
        for default in catalog.choices():
            chosen, *others = catalog.chat_route(first, default)
            assert chosen is first and not any(entry.hidden or entry.tier == "premium" for entry in others)


def test_a_file_adds_entries_and_overrides_single_fields(load):
    catalog = load(toml=OWN + "[gateways.groq]\nrequest_limit = 0\n[models.gpt-6-luna]\ninput_price = 9")

    assert catalog.entries["my-1.5"] in catalog.choices()
    assert catalog.entries["gpt-oss-120b"].request_limit is None
    assert (catalog.entries["gpt-6-luna"].input_price, catalog.entries["gpt-6-luna"].output_price) == (9, 0.5)
    assert [line.split(";")[0] for line in catalog.notices()] == [
        "my-1.5 is not in litellm's price map and counts as free"
    ]


def test_a_file_means_the_same_however_it_was_saved(load):
    shouted = OWN.replace("gateway", "Gateway").replace("standard", "STANDARD").replace("gpt", "GPT")

    assert load(toml="\ufeff\r\n" + shouted.replace("\n", "\r\n")) == load(toml=OWN)


def test_retired_models_are_reported_and_skipped(load):
    toml = '[models.claude-sonnet-4-5]\ngateway = "anthropic"\n[models."gpt-4.1-mini"]\ngateway = "openai"'
    catalog = load(ALL_KEYS | {"REMEMBOT_DEFAULT_MODEL": "claude-sonnet-4-5"}, toml)

    assert [line.split(";")[0] for line in catalog.notices()] == [
        "claude-sonnet-4-5 retired on 2026-11-30 and is skipped",
        "gpt-4.1-mini retires on 2027-01-14",
    ]
    assert catalog.chat_route(catalog.entries["claude-sonnet-4-5"], catalog.default)[0].id == "claude-sonnet-5-5"


@pytest.mark.parametrize(
    ("gateway", "written", "used"),
    [
        ("anthropic", "https://proxy.test/v1/", "https://proxy.test"),
        ("groq", "https://proxy.test/openai", "https://proxy.test/openai/v1"),
        ("openai", "https://proxy.test/v1", "https://proxy.test/v1"),
        ("openai", "https://proxy.test/inference/chat/completions", "https://proxy.test/inference"),
        ("gemini", "https://proxy.test", "https://proxy.test/v1beta"),
    ],
)
def test_an_address_gets_the_version_that_its_protocol_needs(load, gateway, written, used):
    assert load({f"{gateway.upper()}_API_BASE": written}).gateways[gateway].base_url == used


def test_only_openais_own_host_gets_the_responses_route(load):
    assert load().gateways["openai"].protocol == "responses"
    assert load({"OPENAI_API_BASE": "https://proxy.test"}).gateways["openai"].protocol == "openai"


def test_an_endpoint_is_priced_only_if_its_host_is_known(load):
    named = {"REMEMBOT_API_MODEL": "deepseek/deepseek-v4-pro"}

    assert load(named | {"REMEMBOT_API_BASE": "https://openrouter.ai/api/v1"}).default.input_price > 0
    assert load(ENDPOINT | named).default.input_price is None


@pytest.mark.parametrize(
    ("env", "toml", "complaint"),
    [
        ({}, '[models.gpt-6-luna]\nfallback = "grok-47"', 'did you mean "grok-4.7"'),
        ({}, '[models.gpt-6-luna]\nfallback = "mistral-embed"', "is no chat model"),
        ({}, "[models.new]", "gateway is missing"),
        ({}, '[models.gpt-6-luna]\nlable = "x"', 'did you mean "label"'),
        ({}, '[models.gpt-6.1-terra]\nlabel = "x"', "needs quotes"),
        ({}, '[models.gpt-6-luna]\nhidden = "no"', "true or false"),
        ({}, "[models.gpt-6-luna]\ncontext = 8", "whole number from 256"),
        ({}, "[models.gpt-6-luna]\ninput_price = nan", "0 or more"),
        ({}, '[gateways.groq]\napi_key = "secret-1"', "put it in .env"),
        ({}, '[gateways.groq]\nkey_variable = "secret-1"', "must be a name"),
        ({}, "[gateways.new]", "base_url of gateway new"),
        ({}, "[[models]]", "is not under"),
        ({}, "\n\n[models", "not valid TOML"),
        ({}, OWN.encode("utf-16"), "save it again as UTF-8"),
        ({}, "a = " + "[" * 5000, "not valid TOML"),
        ({"GROQ_API_KEY": "secret-1 2"}, "", "GROQ_API_KEY holds a space"),
        ({"GROQ_API_BASE": "secret-host:80"}, "", "GROQ_API_BASE must be an address"),
        ({"REMEMBOT_API_BASE": "http://localhost"}, "", "needs REMEMBOT_API_MODEL"),
        ({"REMEMBOT_API_MODEL": "x"}, "", "needs REMEMBOT_API_BASE"),
        ({"REMEMBOT_DEFAULT_MODEL": "memory/gpt-oss-20b"}, "", "names no chat model"),
        ({"REMEMBOT_EMBEDDING_MODEL": "bge"}, "", "names no embedding model"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_mistake_gets_one_line_that_names_it_and_no_secret(load, env, toml, complaint):
    with pytest.raises(CatalogError, match=complaint) as raised:
        load(env, toml)

    assert "\n" not in str(raised.value) and "secret-" not in str(raised.value)


def test_an_embedding_model_can_be_named_with_its_gateway(tmp_path):
    env = {"OPENAI_API_KEY": "k", "REMEMBOT_EMBEDDING_MODEL": "openai/tomorrows-embedder"}
    assert Catalog.load(env, tmp_path).embedding.target == "openai/tomorrows-embedder"
