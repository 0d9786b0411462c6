import asyncio

import pytest

from catalog import NoModelAnswered
from memory import Database, search
from memory.search import Embedder, embedder
from tests.search.conftest import index_rows, when

SUBJECTS = (("puppy", "dog"), ("violin", "instrument"), ("comet",))


class Model:
    """Knows a few synonyms. Like some real models, it finds all texts fairly alike."""

    def __init__(self):
        self.texts, self.calls, self.failures, self.meanwhile = [], 0, 0, None

    async def __call__(self, texts, timeout):
        self.calls += 1
        if self.failures:
            self.failures -= 1
            raise NoModelAnswered(("unavailable",))
        if meanwhile := self.meanwhile:
            self.meanwhile = None
            await meanwhile()
        self.texts += texts
        return [[2.0, *(float(any(word in text for word in same)) for same in SUBJECTS)] for text in texts]


@pytest.fixture
def model():
    return Model()


@pytest.fixture
async def database(db, tmp_path):
    async with Database.open(tmp_path) as database:
        yield database


@pytest.fixture
def worker(database, model):
    return Embedder(database, model, "small")


def vector_count(db):
    return db.execute("SELECT count(*) FROM search_vectors").fetchone()[0]


@pytest.mark.parametrize("others", [0, 600])
async def test_finds_by_meaning_in_this_chat_and_nothing_for_another_subject(archive, other, worker, others):
    archive.say("Got a puppy", "2019-05-01")
    archive.say("Bought a violin")
    other.say("Another puppy")
    for number in range(others):
        archive.say(f"Note {number}")
    await worker.catch_up()
    assert archive.recall("dog") == ""
    assert archive.recall("dog", vector=await worker.query("dog")) == "[2019-05-01] An: Got a puppy"
    assert archive.recall("comet", vector=await worker.query("comet")) == ""
    later = when("2020-01-01"), when("2021-01-01")
    assert archive.recall("dog", vector=await worker.query("dog"), between=later) == ""


async def test_each_passage_is_sent_once_even_after_a_restart(archive, database, worker, model):
    for number in range(100):
        archive.say(f"Note {number}", "2026-03-01")
    await worker.catch_up()
    archive.fact("Keeps bees")
    archive.say("One more", "2026-03-01")
    await Embedder(database, model, "small").catch_up()
    assert (len(model.texts), len(set(model.texts)), model.calls) == (102, 102, 4)


async def test_scattered_passages_still_go_in_full_batches(archive, worker, model):
    for number in range(60):
        archive.fact(f"Fact {number}")
    await worker.catch_up()
    assert model.calls == 1


async def test_another_models_vectors_are_ignored_until_replaced(archive, database, worker, model):
    archive.say("Got a puppy")
    await worker.catch_up()
    larger = Embedder(database, model, "large")
    assert archive.recall("dog", vector=await larger.query("dog")) == ""
    await larger.catch_up()
    assert "puppy" in archive.recall("dog", vector=await larger.query("dog"))
    assert vector_count(archive.db) == 1


async def test_erasing_removes_vectors_and_a_batch_in_flight_brings_none_back(archive, worker, model):
    kept, doomed = archive.say("Bought a violin"), archive.say("Got a puppy")

    async def erase():
        archive.erase(doomed)

    model.meanwhile = erase
    await worker.catch_up()
    assert vector_count(archive.db) == 1
    last = archive.say("Saw a comet")
    archive.erase(kept)
    assert vector_count(archive.db) == 0
    archive.erase(last)
    assert index_rows(archive.db) == 0


async def test_a_vector_that_drew_on_an_erased_neighbour_is_made_again(archive, worker, model):
    doomed = archive.say("Got a puppy", "2026-03-01")
    for text in ("Lovely", "Bought a violin"):
        archive.say(text, "2026-03-01")
    await worker.catch_up()
    assert model.texts[1] == "An: Got a puppy\nAn: Lovely"
    archive.erase(doomed)
    assert archive.recall("dog", vector=await worker.query("dog")) == ""
    model.texts.clear()
    await worker.catch_up()
    assert model.texts == ["An: Lovely"]


async def test_a_wiped_chats_vectors_never_land_in_the_chat_that_takes_its_ids(archive, other, worker, model):
    archive.say("Got a puppy")

    async def wipe():
        search.drop_chat(archive.db, archive.id)
        other.say("Bought a violin")

    model.meanwhile = wipe
    await worker.catch_up()
    assert other.recall("dog", vector=await worker.query("dog")) == ""
    assert "violin" in other.recall("instrument", vector=await worker.query("instrument"))


async def test_secrets_and_small_talk_are_not_sent(archive, worker, model):
    assert await worker.query("ok, thanks") is None
    archive.say("Use sk-" + "a1b2" * 10)
    await worker.catch_up()
    await worker.query("Is sk-" + "a1b2" * 10 + " valid?")
    assert model.texts[:2] == ["An: Use [secret]", "Is [secret] valid?"]


async def test_the_loop_outlasts_failures_and_wakes_for_new_passages(archive, worker, model, monkeypatch):
    monkeypatch.setattr(embedder, "FIRST_PAUSE", 0.001)
    model.failures = 3
    running = asyncio.create_task(worker.run())
    for count in (1, 2):
        archive.say("Got a puppy")
        worker.wake()
        async with asyncio.timeout(20):
            while vector_count(archive.db) < count:
                await asyncio.sleep(0.005)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running


@pytest.mark.parametrize("trouble", ["fails", "hangs"])
async def test_queries_rest_after_trouble_and_then_resume(worker, model, monkeypatch, trouble):
    monkeypatch.setattr(embedder, "QUERY_TIMEOUT", 0.01)
    model.failures, model.meanwhile = (1, None) if trouble == "fails" else (0, asyncio.Event().wait)
    assert [await worker.query("dog"), await worker.query("dog"), model.calls] == [None, None, 1]
    monkeypatch.setattr(embedder, "monotonic", lambda: float("inf"))
    assert await worker.query("dog") is not None
