import pytest

from memory import keeper


@pytest.fixture
def unstarted(unstarted, monkeypatch):
    monkeypatch.setattr(keeper, "SWEEP_SECONDS", 0.1)
    unstarted.variables["REMEMBOT_MESSAGES_PER_MINUTE"] = 1000
    return unstarted
