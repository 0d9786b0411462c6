import asyncio
import random
import selectors
import time

import pytest

from bot.telegram.pace import BURST, Pace
from tests.fakes.telegram_rules import Flood


@pytest.fixture
def run(monkeypatch):
    """Runs a coroutine on a clock that jumps ahead whenever the loop would sleep."""
    clock = [1000.0]

    class Jumping(selectors.DefaultSelector):
        def select(self, timeout=None):
            clock[0] += timeout + 1e-9
            return []

    def run(coroutine):
        with monkeypatch.context() as patch:
            patch.setattr(time, "monotonic", lambda: clock[0])
            with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(Jumping())) as runner:
                return runner.run(coroutine)

    return run


async def waits(pace, chats):
    """The seconds that a message to each of `chats` waits when all ask at once."""
    start = time.monotonic()

    async def wait(chat):
        await pace.message(chat)
        return round(time.monotonic() - start, 2)

    return await asyncio.gather(*map(wait, chats))


def test_a_message_with_free_capacity_does_not_yield():
    with pytest.raises(StopIteration):
        Pace().message(7).send(None)


@pytest.mark.parametrize(("scale", "tail"), [(1, [1, 2]), (10, [0.1, 0.2]), (0, [0, 0])])
def test_a_chat_gets_a_burst_and_then_one_a_second_without_delaying_others(run, scale, tail):
    assert run(waits(Pace(scale), [7] * (BURST + 2) + [8])) == [0] * BURST + tail + [0]


def test_a_group_gets_twenty_a_minute(run):
    assert run(waits(Pace(), [-42] * 21))[-2:] == [20 - BURST, 61]


def test_a_thousand_chats_are_served_in_order_at_thirty_a_second(run):
    assert run(waits(Pace(), range(1, 1001))) == [place // 30 for place in range(1000)]


@pytest.mark.parametrize("scale", [0, 1, 10])
def test_a_hold_stops_one_chat_only(run, scale):
    async def scene():
        pace = Pace(scale)
        pace.hold(7, 30)
        pace.hold(7, 1)
        assert (pace.preview(7), pace.preview(8)) == (False, True)
        return await waits(pace, [7, 8])

    assert run(scene()) == [30, 0]


def test_a_hold_reaches_a_message_that_is_already_queued(run):
    async def scene():
        pace = Pace()
        asyncio.get_running_loop().call_later(0.5, pace.hold, 31, 10)
        return await waits(pace, range(1, 33))

    assert run(scene())[-2:] == [10.5, 1]


def test_previews_give_way_to_a_waiting_message_until_it_is_cancelled(run):
    async def scene():
        pace = Pace()
        await waits(pace, [7] * BURST)
        waiting = asyncio.create_task(pace.message(7))
        await asyncio.sleep(0)
        assert (pace.preview(7), pace.preview(8)) == (False, True)
        waiting.cancel()
        await asyncio.sleep(0)
        assert pace.preview(7) and pace.preview(7)

    run(scene())


def test_previews_leave_room_overall_and_in_a_group(run):
    async def scene():
        pace = Pace()
        assert sum(pace.preview(chat) for chat in range(1, 100)) == 20
        assert await waits(pace, range(1, 11)) == [0] * 10
        shown = 0
        for _ in range(50):
            await asyncio.sleep(1)
            shown += pace.preview(-42)
        assert shown == 14
        assert await waits(pace, [-42] * 6) == [0] * 6

    run(scene())


def test_idle_chats_are_forgotten_but_held_ones_are_not(run):
    async def scene():
        pace = Pace()
        await waits(pace, range(1, 100))
        pace.hold(5, 600)
        await asyncio.sleep(130)
        pace.preview(200)
        return set(pace._chats)

    assert run(scene()) == {5, 200}


@pytest.mark.parametrize("chats", [[7], [-42], [*range(-20, 0), *range(1, 40)]], ids=["private", "group", "many"])
def test_greedy_senders_on_an_uneven_network_never_meet_a_flood_limit(run, chats):
    rng, flood, arrived = random.Random(1), Flood(1), []

    async def deliver(count, chat):
        await asyncio.sleep(rng.random() * 0.5)
        count(chat)
        arrived.append(chat)

    async def talk(pace, chat, network):
        end = time.monotonic() + 150
        while time.monotonic() < end:
            for _ in range(rng.choice([0, 1, 1, 12])):
                await pace.message(chat)
                network.create_task(deliver(flood.message, chat))
            for _ in range(rng.randrange(40)):
                if pace.preview(chat):
                    network.create_task(deliver(flood.message if chat < 0 else flood.action, chat))
                await asyncio.sleep(rng.random() * 0.2)

    async def scene():
        pace = Pace()
        async with asyncio.TaskGroup() as network:
            for chat in chats:
                network.create_task(talk(pace, chat, network))

    run(scene())
    assert min(map(arrived.count, chats)) > 20


@pytest.mark.parametrize("from_model", [True, False])
def test_a_crowd_of_one_kind_does_not_hold_up_the_other(run, from_model):
    async def behind_a_crowd(pace):
        crowd = asyncio.gather(*(pace.message(chat, from_model=not from_model) for chat in range(1, 500)))
        await asyncio.sleep(0)
        start = time.monotonic()
        await pace.message(500, from_model=from_model)
        waited = time.monotonic() - start
        await crowd
        return round(waited)

    assert run(behind_a_crowd(Pace())) == 1
