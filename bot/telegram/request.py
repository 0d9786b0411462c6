"""python-telegram-bot's HTTP layer on aiohttp, whose cost per call stays flat as calls pile up."""

import urllib.request
from http import HTTPStatus
from urllib.parse import urlsplit

import aiohttp
from telegram.error import NetworkError, TimedOut
from telegram.request import BaseRequest, RequestData

CONNECT_SECONDS = 10
# Time for a slow link to carry a file, on top of the wait for a response.
TRANSFER_SECONDS = 300
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
NEVER_CONNECTED = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
    aiohttp.InvalidURL,
    aiohttp.NonHttpUrlClientError,
)


class NotSent(NetworkError):
    """No connection was made, so the request certainly did not arrive."""


class Dropped(NetworkError):
    """The connection broke after sending, so the request may have taken effect."""


class AiohttpRequest(BaseRequest):
    """Raises `NotSent`, `Dropped` or `TimedOut` (sent, but no response in time), and never retries a call.

    No failure holds the URL, which holds the token. A connection that failed is closed. Proxy settings
    are read from the environment once.
    """

    def __init__(self, read_timeout: float = 30) -> None:
        self._read_timeout = read_timeout
        self._session: aiohttp.ClientSession | None = None
        self._proxies: dict[tuple[str, str], str | None] = {}

    @property
    def read_timeout(self) -> float:
        return self._read_timeout

    async def initialize(self) -> None:
        if self._session is None:
            # Without a limit no call queues behind a long poll or a stalled call.
            connector = aiohttp.TCPConnector(limit=0)
            self._session = aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())

    async def shutdown(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    async def do_request(
        self,
        url: str,
        method: str,
        request_data: RequestData | None = None,
        read_timeout: object = BaseRequest.DEFAULT_NONE,
        write_timeout: object = BaseRequest.DEFAULT_NONE,
        connect_timeout: object = BaseRequest.DEFAULT_NONE,
        pool_timeout: object = BaseRequest.DEFAULT_NONE,
    ) -> tuple[int, bytes]:
        if self._session is None:
            raise NotSent("The connection to Telegram is not open")
        body = _body(request_data)
        is_form = method == "POST" and isinstance(body, bytes)
        read = read_timeout if isinstance(read_timeout, int | float) else self._read_timeout
        connect = connect_timeout if isinstance(connect_timeout, int | float) else CONNECT_SECONDS
        total = connect + read + (0 if is_form else TRANSFER_SECONDS)
        failure: NetworkError
        try:
            async with self._session.request(
                method,
                url,
                data=body or None,
                headers=FORM if is_form else None,
                proxy=self._proxy(url),
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total, connect=connect, sock_read=read),
            ) as response:
                payload = await response.read()
        except NEVER_CONNECTED as error:
            failure = NotSent(f"Could not connect to Telegram ({type(error).__name__})")
        except TimeoutError:
            failure = TimedOut("Telegram did not respond in time")
        except (aiohttp.ClientError, OSError) as error:
            failure = Dropped(f"The connection to Telegram broke ({type(error).__name__})")
        else:
            succeeded = HTTPStatus.OK <= response.status < HTTPStatus.MULTIPLE_CHOICES
            if payload.startswith(b"{") or (succeeded and method == "GET"):
                return response.status, payload
            # A proxy's error page may quote the URL, and the library would log it.
            if not succeeded:
                return response.status, b"{}"
            failure = Dropped("Something other than Telegram responded")
        # Raised out here so that aiohttp's exception, which names the URL, is not its context.
        raise failure

    def _proxy(self, url: str) -> str | None:
        """aiohttp's own `trust_env` would look this up in a thread for every request."""
        scheme, host = origin = urlsplit(url)[:2]
        if origin not in self._proxies:
            proxies = urllib.request.getproxies()
            proxy = None if urllib.request.proxy_bypass(host) else proxies.get(scheme) or proxies.get("all")
            self._proxies[origin] = f"http://{proxy}" if proxy and "://" not in proxy else proxy
        return self._proxies[origin]


def _body(request: RequestData | None) -> bytes | aiohttp.FormData:
    if request is None:
        return b""
    if not request.contains_files:
        return request.url_encoded_parameters({"errors": "replace"}).encode()
    form = aiohttp.FormData(request.json_parameters, quote_fields=False)
    for name, (filename, content, content_type) in request.multipart_data.items():
        form.add_field(name, content, filename=filename, content_type=content_type)
    return form
