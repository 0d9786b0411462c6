"""/status"""

from bot.commands.call import Call, counted
from bot.mail.outbox import Outgoing
from bot.ops import report


async def status(call: Call) -> Outgoing:
    app, note = call.app, ""
    if call.verb == "retry":
        count = await app.memory.retry_stuck()
        note = f"Trying {counted(count, 'job')} now.\n\n" if count else "There is no job to retry.\n\n"
    text = await app.database.read(report.render, app.settings, app.chain.resting())
    return Outgoing(text=note + text, buttons=[[("Retry", "status retry"), ("Refresh", "status")]])
