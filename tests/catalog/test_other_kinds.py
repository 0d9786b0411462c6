"""Speech, embeddings and the key check."""

import pytest

from tests.catalog.rig import GATEWAYS, failure_of
from tests.fakes.model_replies import bag_of_words
from tests.fakes.models import Say, empty, error, hang


async def test_speech_goes_to_groq_and_then_to_openai(rig, models):
    models.always("whisper-large-v3-turbo", error(429, retry_after=60))
    models.always("whisper-large-v3", error(404, code="model_not_found"))
    models.default = " I keep bees. "

    assert await rig.chain.transcribe(b"OggS", "Voice 1.oga", seconds=60, payer=7) == "I keep bees."

    assert models.asked == ["whisper-large-v3-turbo", "whisper-large-v3", "gpt-transcribe"]
    assert {(call.body["file"], call.body["file_name"]) for call in models.calls} == {(b"OggS", "audio.ogg")}
    assert [attempt.cost for attempt in rig.attempts] == [0, 0, pytest.approx(0.0045)]


async def test_silence_is_an_empty_transcript(rig, models):
    models.default = empty()

    assert await rig.chain.transcribe(b"OggS", "voice.ogg", seconds=1, payer=None) == ""


async def test_speech_and_embeddings_fail_at_once_when_not_set_up(rig):
    rig.set_up("anthropic")

    assert (await failure_of(rig.chain.transcribe(b"OggS", "a.ogg", seconds=1, payer=None))).outcomes == ()
    assert (await failure_of(rig.chain.embed(["bees"], timeout=5))).outcomes == ()


@pytest.mark.parametrize("name", ["text-embedding-3-small", "gemini-embedding-2", "mistral-embed", "my-embedder"])
async def test_embeddings_come_back_in_order_across_batches(rig, models, name):
    rig.set_up(REMEMBOT_EMBEDDING_MODEL=name)
    texts = ["", *(f"text {number}" for number in range(100))]

    assert await rig.chain.embed(texts, timeout=20) == [bag_of_words(text) for text in texts]
    assert models.asked == [name, name] and rig.attempts[0].purpose == "embedding"


async def test_slow_or_short_embeddings_are_failures(rig, models):
    rig.set_up(REMEMBOT_EMBEDDING_MODEL="my-embedder")
    models.script("my-embedder", Say(vectors=[[1.0]]), hang())

    await failure_of(rig.chain.embed(["a", "b"], timeout=20))
    await failure_of(rig.chain.embed(["a"], timeout=0.05))

    assert rig.outcomes == ["wrong_answer", "timeout"]


@pytest.mark.parametrize("gateway", GATEWAYS)
async def test_a_key_is_checked_with_its_gateway(rig, gateway):
    assert await rig.chain.check_key(gateway) is None

    rig.set_up(gateway, **{rig.catalog.gateways[gateway].key_variable: "mistyped"})

    assert f"{gateway} refuses the key; copy it again" in await rig.chain.check_key(gateway)


async def test_a_wrong_address_is_named(rig, models):
    rig.set_up("groq", GROQ_API_BASE=f"{models.url}/groq/elsewhere/v1")

    assert "GROQ_API_BASE" in await rig.chain.check_key("groq")
