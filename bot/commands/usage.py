"""/usage"""

import math
import time

from bot import spending
from bot.commands.call import Call, paged
from bot.mail.outbox import Outgoing
from bot.spending import dollars
from memory import Db, chats
from memory.text import day, zone_name


async def usage(call: Call) -> Outgoing:
    app, settings = call.app, call.app.settings
    today = day(time.time(), settings.timezone)
    month = f"{today[:7]}-01"

    def table(db: Db, title: str, user_id: int | None) -> str:
        lines = [title]
        for period, first_day in (("Today", today), ("This month", month)):
            for purpose, memory in (("chat", False), ("memory", True)):
                lines.append(f"{period}, {purpose}: {spending.since(db, first_day, user_id=user_id, memory=memory)}")
        return "\n".join(lines)

    def budget(whose: str, amount: float) -> str:
        limit = f"{dollars(amount)} a day, from midnight ({zone_name(settings.timezone)})"
        return f"{whose} budget is {'unlimited' if math.isinf(amount) else limit}."

    def by_user(db: Db) -> list[str]:
        names, todays = chats.titles(db), spending.by_user(db, today)
        return [
            f"• {f'{names.get(user) or user} ({user})' if user else 'Background and terminal'}:"
            f" {spent}; today {dollars(todays[user].cost if user in todays else 0)}"
            for user, spent in spending.by_user(db, month).items()
        ]

    parts = [await app.database.read(table, "Your usage, failed attempts included", call.incoming.user_id)]
    if not await call.is_admin():
        parts.append(budget("Your", settings.user_daily_budget))
    elif not call.incoming.in_group:
        page = paged(await app.database.read(by_user), call.number(), "usage")
        parts += [
            await app.database.read(table, "Everyone", None),
            budget("Each non-admin's", settings.user_daily_budget),
            budget("The whole bot's", settings.daily_budget),
            page.text and f"This month by user\n{page.text}",
        ]
        return Outgoing(text="\n\n".join(filter(None, parts)), buttons=[page.buttons])
    return Outgoing(text="\n\n".join(parts))
