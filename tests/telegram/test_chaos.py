import pytest

from benchmarks import chaos


async def test_kills_and_faults_on_both_sides_lose_nothing(process):
    counts = await chaos.run(process, seed=1, chats=6, messages=60, kills=1, faults=chaos.QUICK_FAULTS)

    assert not any(counts[name] for name in (*chaos.FAILURES, "set aside")), counts
    assert counts["answered by a model"] > 50
    assert counts["Telegram faults"]


@pytest.mark.parametrize(
    ("texts", "outcome"),
    [
        (["M0X1 and no more."], "unanswered"),
        (["M0X0 and no more.", "M0X1 and"], "unanswered"),
        (["M0X1 and no more.", "M0X0 and no more."], "out of order"),
        (["M0X0 M0X1 and no more."] * 2, "duplicates"),
        ([chaos.NO_MODEL, "M0X1 and no more."], "told that no model could answer"),
    ],
)
def test_the_count_notices_what_went_wrong(texts, outcome):
    assert outcome in chaos.outcomes(["m0x0", "m0x1"], texts)
