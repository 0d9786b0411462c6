"""What the mail needs when a group becomes a supergroup, which has another id and its own message ids."""

from dataclasses import replace

from bot import access
from bot.mail.inbox import Incoming
from bot.settings import Settings
from memory import Db, chats, state


def current_id(db: Db, chat_id: int) -> int:
    return int(state.get(db, f"upgraded:{chat_id}") or chat_id) if chat_id < 0 else chat_id


def readdressed(db: Db, incoming: Incoming) -> Incoming:
    """What was written before an upgrade may arrive after the news of it."""
    if (chat_id := current_id(db, incoming.scope.chat_id)) == incoming.scope.chat_id:
        return incoming
    return replace(incoming, scope=replace(incoming.scope, chat_id=chat_id), message_id=None)


def prepare(db: Db, settings: Settings, old_id: int, new_id: int) -> None:
    """Comes before the memory's own move, which takes the inbox and outbox along. Safe to repeat."""
    if current_id(db, old_id) == old_id:
        state.put(db, f"upgraded:{old_id}", str(new_id))
        if access.is_allowed(db, settings, old_id) and not access.is_allowed(db, settings, new_id):
            access.record(db, access.Member(id=old_id, name=chats.get(db, old_id).title, state="allowed"))
        db.execute("UPDATE OR REPLACE access SET id = ? WHERE id = ?", (new_id, old_id))
    # In the supergroup these ids belong to other messages, which a reply would overwrite.
    db.execute(
        "UPDATE inbox SET preview_id = NULL, content = json_remove(content, '$.message_id') WHERE chat_id = ?",
        (old_id,),
    )
    db.execute(
        "UPDATE outbox SET content = json_remove(content, '$.replaces', '$.reply_to') WHERE chat_id = ?", (old_id,)
    )
