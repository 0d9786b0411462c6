import time

from bot import reminders
from bot.clock.schedule import Schedule
from bot.reminders import Reminder
from bot.tools._tool import Context, Tool
from memory import Db, Scope
from memory.text import one_line

NOT_UTC = "\nNot on UTC? Cancel it in /reminders, set your /timezone and ask again."


async def _run(context: Context, arguments: dict[str, str]) -> str:
    text, now = one_line(arguments["text"]), time.time()
    if not 0 < len(text) <= reminders.MAX_LENGTH:
        raise ValueError(f"text must have 1 to {reminders.MAX_LENGTH} characters")
    schedule = Schedule.parse(arguments["when"], arguments["repeat"] or None, context.zone, now)
    if (due_at := schedule.next_after(now)) is None:
        raise ValueError("that time is past")

    def store(db: Db, scope: Scope) -> str:
        wanted = Reminder(scope=scope, user_id=context.user_id, text=text, schedule=schedule, due_at=due_at)
        if stored := reminders.add(db, wanted):
            hint = NOT_UTC * (context.zone.key == "UTC")
            return f"⏰ Reminder set for {stored.when}: {stored.text}{hint}"
        return f"No reminder was set: this chat has {reminders.PER_CHAT} already. Cancel some in /reminders."

    context.effects.append(store)
    return "Accepted. The app shows the user the outcome and the exact time, so only acknowledge briefly."


TOOL = Tool(
    description="Send this chat a reminder later. The user lists and cancels them with /reminders.",
    parameters={
        "text": "The message, in the user's language",
        "when": "First occurrence, local time, YYYY-MM-DDTHH:MM",
        "repeat": "Optional RRULE, e.g. FREQ=WEEKLY;BYDAY=MO,TU",
    },
    required=["text", "when"],
    run=_run,
)
