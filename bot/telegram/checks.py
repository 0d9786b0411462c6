"""The doctor's questions to Telegram. None of them changes a setting or confirms an update."""

from urllib.parse import urlsplit

from telegram import Bot, WebhookInfo
from telegram.error import Conflict, TelegramError

from bot.ops.finding import Finding
from bot.settings import Settings, SetupError
from bot.telegram.client import connect

RIVAL_SECONDS = 3
"""How long to hold a poll open, for another poller to come back and end it."""
PRIVACY = (
    "Privacy mode is on: in groups the bot sees commands and replies, but may miss @mentions. "
    "Make it the group's admin, or send /setprivacy to @BotFather and add it again."
)
RIVAL = "Another program is polling with this token. Stop it, or revoke the token at @BotFather."


async def examine(settings: Settings, *, running: bool) -> list[Finding]:
    """`running` says that a bot holds the data folder, and so must not be disturbed by a poll."""
    findings = []
    try:
        async with connect(settings) as bot:
            findings.append(Finding("ok", f"Telegram accepts the token of @{bot.username}."))
            if bot.bot.can_read_all_group_messages:
                findings.append(Finding("ok", "Privacy mode is off: the bot sees @mentions in groups."))
            else:
                findings.append(Finding("warn", PRIVACY))
            info = await bot.get_webhook_info()
            if info.url or settings.webhook_url:
                findings.append(_webhook(info, settings, running))
            elif running:
                findings.append(Finding("ok", "No webhook stands in the way of polling."))
            if not (info.url or running):
                findings.append(await _rival(bot))
    except SetupError as error:
        findings.append(Finding("FAIL", str(error)))
    except TelegramError as error:
        cause = type(error).__name__
        findings.append(Finding("FAIL", f"Telegram stopped answering ({cause}). Check the network."))
    return findings


def _webhook(info: WebhookInfo, settings: Settings, running: bool) -> Finding:
    host = urlsplit(info.url).hostname  # The path may be a secret.
    if not info.url:
        if running:
            return Finding("FAIL", "REMEMBOT_WEBHOOK_URL is set, but Telegram has no webhook. Restart the bot.")
        return Finding("ok", "The bot will register its webhook when it starts.")
    if info.url != settings.webhook_url:
        taken = f"A webhook at {host} takes this bot's messages, and REMEMBOT_WEBHOOK_URL does not name it."
        if running:
            return Finding("FAIL", f"{taken} Stop the program that set it, then restart the bot.")
        return Finding("warn", f"{taken} Starting the bot removes it; stop the program that set it first.")
    if running and info.pending_update_count and info.last_error_message:
        return Finding(
            "FAIL",
            f"Telegram cannot deliver to {host} ({info.last_error_message}). Check the certificate, and that "
            f"the reverse proxy passes requests to {settings.webhook_host}:{settings.webhook_port}.",
        )
    return Finding("ok", f"The webhook is registered at {host}.")


async def _rival(bot: Bot) -> Finding:
    try:
        await bot.get_updates(limit=1, timeout=RIVAL_SECONDS)  # With no offset, it confirms nothing.
    except Conflict:
        return Finding("FAIL", RIVAL)
    return Finding("ok", "No webhook is set, and no other program was seen polling.")
