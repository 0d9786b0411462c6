"""Listening on a port, for the webhook and for health checks."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from bot.settings import SetupError


@asynccontextmanager
async def serving(server: web.Application, host: str, port: int, setting: str) -> AsyncIterator[None]:
    runner = web.AppRunner(server, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise SetupError(f"Cannot listen on {host}:{port}: {cause}. Change {setting} or its host.") from None
        yield
    finally:
        await runner.cleanup()
