"""Moving everything to a chat's new id, as when a group becomes a supergroup."""

from memory import chats, history, search, sessions
from memory.database import Db

_TABLES = ("sessions", "messages", "jobs", "facts", "changes", "history", "inbox", "outbox", "reminders")


def move_chat(db: Db, old_id: int, new_id: int) -> None:
    """Safe to repeat. What the new id has gathered meanwhile is kept, as if it came after the rest."""
    if old := chats.find(db, old_id):
        db.execute(  # What a group said in incognito mode stays so, whichever id it arrived under.
            "UPDATE sessions SET incognito = 1 WHERE chat_id = ? AND sealed = 0"
            " AND EXISTS (SELECT 1 FROM sessions WHERE chat_id = ? AND sealed = 0 AND incognito)",
            (new_id, old_id),
        )
        opened = db.execute("SELECT id FROM sessions WHERE chat_id = ? AND sealed = 0", (new_id,)).fetchall()
        for (session_id,) in opened:
            if session := sessions.get(db, session_id):
                sessions.seal(db, session, payer=None)
        shift = (old.revision, new_id)
        db.execute("UPDATE facts SET added = added + ?1, retired = retired + ?1 WHERE chat_id = ?2", shift)
        db.execute("DELETE FROM changes WHERE chat_id = ?", (new_id,))
        db.execute(
            "UPDATE OR REPLACE chats SET id = ?, revision = revision + ?, file_stamp = NULL WHERE id = ?",
            (new_id, chats.get(db, new_id).revision, old_id),
        )
        chats.revise(db, new_id)
    for table in _TABLES:
        db.execute(f"UPDATE {table} SET chat_id = ? WHERE chat_id = ?", (new_id, old_id))
    if old:
        search.move_chat(db, old_id, new_id)
        history.rewrite_files(db, new_id)
