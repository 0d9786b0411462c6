"""/status"""

from bot.commands.call import Call, counted
from bot.mail.outbox import Outgoing
from memory import jobs


async def status(call: Call) -> Outgoing | str:
    if call.verb == "retry":
        return f"Trying {counted(await call.app.memory.retry_stuck(), 'job')} now."
    backlog = await call.app.database.read(jobs.backlog)
    return Outgoing(text=f"Pending: {counted(backlog.jobs, 'job')}.", buttons=[[("Retry", "status retry")]])
