"""How the fake Telegram delivers updates: by long polling or to a webhook."""

import asyncio
import contextlib
import itertools
import re
import time
from urllib.parse import urlsplit

import aiohttp

from tests.fakes.telegram_rules import Refusal, bad

OTHER_POLLER = "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running"
WEBHOOK_ACTIVE = (
    "Conflict: can't use getUpdates method while webhook is active; use deleteWebhook to delete the webhook first"
)
LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Updates:
    def __init__(self, telegram):
        self._telegram = telegram
        self.pending = []
        self.ids = itertools.count(1000)
        self.allowed = []
        self.polls = 0
        self.webhook = ""
        self.secret = ""
        self._open_poll = None
        self._delivery = None
        self._last_error = {}

    @property
    def listening(self):
        return bool(self._open_poll or self.webhook)

    def push(self, **content):
        """Queues an update for the bot, unless it has asked not to get that kind."""
        update = {"update_id": next(self.ids), **content}
        if not self.allowed or content.keys() & self.allowed:
            self.pending.append(update)
            self._telegram.changed()
        return update

    async def get_updates(self, offset=0, limit=100, timeout=0, allowed_updates=None):
        if self.webhook:
            raise Refusal(409, WEBHOOK_ACTIVE)
        if allowed_updates is not None:
            self.allowed = allowed_updates
        if offset < 0:
            del self.pending[:offset]
        self.pending = [update for update in self.pending if update["update_id"] >= offset]
        self.polls += 1
        self._open_poll = mine = self.polls
        self._telegram.changed()
        try:
            with contextlib.suppress(TimeoutError):
                await self._telegram.until(lambda: self.pending or self._open_poll != mine, timeout)
            if self._open_poll != mine:
                raise Refusal(409, "Conflict: terminated by setWebhook request" if self.webhook else OTHER_POLLER)
            return self.pending[: min(max(limit, 1), 100)]
        finally:
            if self._open_poll == mine:
                self._open_poll = None

    async def set_webhook(self, url, secret_token="", allowed_updates=None, drop_pending_updates=False):
        """Unlike Telegram, takes plain HTTP on loopback, and delivers nowhere else."""
        if not re.fullmatch("[A-Za-z0-9_-]{0,256}", secret_token):
            raise bad("secret token contains unallowed characters")
        local = urlsplit(url).hostname in LOOPBACK
        if url and not local and not url.startswith("https://"):
            raise bad("bad webhook: An HTTPS URL must be provided for webhook")
        await self.delete_webhook(drop_pending_updates)
        if allowed_updates is not None:
            self.allowed = allowed_updates
        self.webhook, self.secret, self._open_poll = url, secret_token, None
        if local:
            self.deliver_to(url)
        return True

    def deliver_to(self, url):
        """Starts posting updates to `url`, as a reverse proxy behind a public webhook address would."""
        assert urlsplit(url).hostname in LOOPBACK and not self._delivery
        self._delivery = asyncio.create_task(self._deliver(url))

    async def delete_webhook(self, drop_pending_updates=False):
        delivery, self._delivery, self.webhook = self._delivery, None, ""
        if delivery:
            delivery.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await delivery
        if drop_pending_updates:
            self.pending.clear()
        return True

    def get_webhook_info(self):
        counts = {"has_custom_certificate": False, "pending_update_count": len(self.pending)}
        return {"url": self.webhook, **counts, **self._last_error}

    async def _deliver(self, url):
        headers = {"X-Telegram-Bot-Api-Secret-Token": self.secret} if self.secret else {}
        async with aiohttp.ClientSession(headers=headers, timeout=aiohttp.ClientTimeout(60)) as session:
            while True:
                update = (await self._telegram.until(lambda: self.pending, None))[0]
                try:
                    async with session.post(url, json=update, allow_redirects=False) as response:
                        error = f"Wrong response from the webhook: {response.status} {response.reason}"
                        delivered = 200 <= response.status < 300
                except (aiohttp.ClientError, TimeoutError):
                    delivered, error = False, "Connection refused"
                if delivered:
                    self.pending.remove(update)
                else:
                    self._last_error = {"last_error_date": int(time.time()), "last_error_message": error}
                self._telegram.changed()
                await asyncio.sleep(0 if delivered else 0.1)
