"""The connection to the Bot API."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta

import structlog
from telegram import Bot
from telegram.error import InvalidToken, RetryAfter, TelegramError

from bot.settings import ENV_FILE, Settings, SetupError
from bot.telegram.request import AiohttpRequest

log = structlog.get_logger()

LONGEST_PAUSE = 15
BAD_TOKEN = "Telegram refused TELEGRAM_BOT_TOKEN. Copy the token again from @BotFather."
NO_TOKEN = "TELEGRAM_BOT_TOKEN is not set. Get one from @BotFather and put it in .env or the environment."


@asynccontextmanager
async def connect(settings: Settings, *, patient: bool = False) -> AsyncIterator[Bot]:
    """A bot whose token Telegram has accepted. If `patient`, wait for Telegram to become reachable."""
    if settings.telegram_bot_token is None:
        raise SetupError(NO_TOKEN)
    url, request = settings.telegram_api_url, AiohttpRequest()
    bot = Bot(
        settings.telegram_bot_token.get_secret_value(),
        base_url=f"{url}/bot",
        base_file_url=f"{url}/file/bot",
        request=request,
        get_updates_request=request,
    )
    try:
        await _initialize(bot, settings, patient)
        yield bot
    finally:
        await request.shutdown()


async def _initialize(bot: Bot, settings: Settings, patient: bool) -> None:
    failures, url, saved = 0, settings.telegram_api_url, settings.data_dir / ENV_FILE
    where = f" The first run saved its settings in {saved}." * await asyncio.to_thread(saved.exists)
    while True:
        try:
            return await bot.initialize()
        except InvalidToken:  # Its message holds the token.
            raise SetupError(BAD_TOKEN + where) from None
        except TelegramError as error:
            problem = f"Cannot reach Telegram at {url}. Check the network and TELEGRAM_API_URL."
            if not patient:
                raise SetupError(problem) from None
            log.warning("telegram.unreachable", text=problem, cause=type(error).__name__)
            await asyncio.sleep(pause_after(error, failures := failures + 1))


def pause_after(error: Exception, failures: int) -> float:
    """Seconds to wait before the next try: what Telegram asked for, or longer with each failure."""
    if isinstance(error, RetryAfter):
        wait = error.retry_after
        return wait.total_seconds() if isinstance(wait, timedelta) else wait
    return float(min(0.25 * 2 ** min(failures - 1, 10), LONGEST_PAUSE))
