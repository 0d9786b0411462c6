from datetime import date, datetime, time

from bot.tools._tool import Context, Tool
from memory.text import fence

BUDGET = 5000


async def _run(context: Context, arguments: dict[str, str]) -> str:
    between = None
    if arguments["since"] or arguments["until"]:
        try:
            first = date.fromisoformat(arguments["since"][:10] or "1971-01-01")
            last = date.fromisoformat(arguments["until"][:10] or "2999-01-01")
        except ValueError:
            raise ValueError("write since and until as YYYY-MM-DD") from None
        start, end = (datetime.combine(first, time.min, context.zone), datetime.combine(last, time.max, context.zone))
        between = (start.timestamp(), end.timestamp())
    found = await context.memory.recall(
        context.scope.chat_id, arguments["query"], context.zone, budget=BUDGET, between=between
    )
    return fence("recalled", found) if found else "Nothing found. Other words or dates may find more."


TOOL = Tool(
    description="Search this chat's past messages, documents and facts.",
    parameters={"query": "Key words", "since": "YYYY-MM-DD", "until": "YYYY-MM-DD"},
    required=["query"],
    run=_run,
)
