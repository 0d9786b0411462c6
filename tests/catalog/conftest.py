import pytest

from tests.catalog.rig import Rig
from tests.fakes.models import FakeModels


@pytest.fixture
async def models():
    async with FakeModels() as server:
        yield server


@pytest.fixture
async def rig(models, tmp_path):
    made = Rig(models, tmp_path)
    yield made
    await made.chain.close()
