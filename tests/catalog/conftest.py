import pytest

from tests.catalog.rig import Rig


@pytest.fixture
async def rig(models, tmp_path):
    made = Rig(models, tmp_path)
    yield made
    await made.chain.aclose()
