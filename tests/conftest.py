import pytest

from tests.fakes.models import FakeModels
from tests.fakes.telegram import FakeTelegram
from tests.harness import ADMIN, USER, InProcess, Process


@pytest.fixture
async def telegram():
    """With flood limits lifted; set `telegram.flood.scale` before the bot starts to have them."""
    async with FakeTelegram(flood=0) as fake:
        yield fake


@pytest.fixture
async def models():
    async with FakeModels() as fake:
        yield fake


@pytest.fixture
async def unstarted(telegram, models, tmp_path):
    bot = InProcess(telegram, models, tmp_path)
    yield bot
    await bot.stop()


@pytest.fixture
async def bot(unstarted):
    return await unstarted.start()


@pytest.fixture
async def process(telegram, models, tmp_path):
    """Not started yet."""
    bot = Process(telegram, models, tmp_path)
    yield bot
    await bot.kill()


@pytest.fixture
def chat(telegram):
    return telegram.private(USER, name="An")


@pytest.fixture
def admin(telegram):
    return telegram.private(ADMIN, name="Ada")
