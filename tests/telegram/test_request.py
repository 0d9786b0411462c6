import asyncio
import socket
import traceback

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from telegram import Bot
from telegram.error import NetworkError, RetryAfter, TimedOut

from bot.telegram.request import AiohttpRequest, Dropped, NotSent
from tests.fakes.telegram import TOKEN, FakeTelegram, File


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
async def telegram():
    async with FakeTelegram() as telegram:
        yield telegram


@pytest.fixture
async def bot(telegram):
    request = AiohttpRequest()
    urls = {"base_url": f"{telegram.url}/bot", "base_file_url": f"{telegram.url}/file/bot"}
    async with Bot(TOKEN, **urls, request=request, get_updates_request=request) as bot:
        yield bot


async def failure(url, kind):
    async with AiohttpRequest() as request:
        with pytest.raises(kind) as caught:
            await request.post(f"{url}/bot{TOKEN}/getMe")
    assert_silent(caught.value)


def assert_silent(error):
    assert error.__cause__ is None and error.__context__ is None
    assert TOKEN.split(":")[1] not in "".join(traceback.format_exception(error))


async def test_text_and_files_go_both_ways_while_a_poll_is_open(telegram, bot):
    chat = telegram.private(7)
    poll = asyncio.create_task(bot.get_updates(timeout=30))
    await telegram.polled()

    await bot.send_message(7, "a&b=c + 🐢")
    await bot.send_document(7, b"\0\xff", filename="ghi chú.md", caption="123")
    chat.voice(b"OggS")

    assert chat.texts == ["a&b=c + 🐢", "123"]
    assert chat.messages[1].document == File("ghi chú.md", b"\0\xff")
    file = await (await poll)[0].message.voice.get_file()
    assert await file.download_as_bytearray() == b"OggS"


@pytest.mark.parametrize(
    ("fault", "kind"),
    [("drop", Dropped), ("record-drop", Dropped), ("withhold", TimedOut), (429, RetryAfter), (502, NetworkError)],
)
async def test_a_failure_is_named_and_not_retried_and_the_next_call_works(telegram, bot, fault, kind):
    telegram.private(7)
    telegram.fail("sendMessage", fault)

    with pytest.raises(kind) as caught:
        await bot.send_message(7, "first", read_timeout=0.2 if kind is TimedOut else 30)

    assert type(caught.value) is kind
    assert_silent(caught.value)
    assert (await bot.send_message(7, "second")).text == "second"
    assert len(telegram.called("sendMessage")) == 2


async def test_a_refused_connection_or_bad_address_was_certainly_not_sent():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        await failure(f"http://127.0.0.1:{closed.getsockname()[1]}", NotSent)
    await failure("no-scheme", NotSent)


@pytest.mark.parametrize(("status", "kind"), [(200, Dropped), (503, NetworkError)])
async def test_a_page_that_quotes_the_url_is_not_passed_on(caplog, status, kind):
    async def page(request):
        return web.Response(status=status, text=f"<h1>No route to {request.path}</h1>")

    async with RawTestServer(page) as server:
        await failure(f"http://127.0.0.1:{server.port}", kind)

    assert "No route" not in caplog.text


async def test_https_goes_through_the_proxy_unless_exempt(telegram, monkeypatch):
    asked = []

    async def refuse(reader, writer):
        asked.append((await reader.readuntil(b"\r\n\r\n")).split()[:2])
        writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    host = telegram.url.removeprefix("http://")
    async with await asyncio.start_server(refuse, "127.0.0.1") as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        await failure(f"https://{host}", NotSent)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        await failure(f"https://{host}", NotSent)

    assert asked == [[b"CONNECT", host.encode()]]
