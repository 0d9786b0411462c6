"""Everything that Remembot stores, and the work that turns conversations into lasting memory."""

from memory import chats, facts, history, jobs, messages, search, secrets, sessions, snapshots, state, text
from memory.chats import Chat
from memory.consolidation import trial
from memory.database import FILE_NAME, Database, Db, StorageError, connect, format_versions, make_private, transaction
from memory.facts import Fact
from memory.files.sync import is_edited
from memory.forgetting import erasure
from memory.forgetting.scrubbing import ScrubFailed, request_scrub
from memory.host import Host, Options
from memory.keeper import Memory
from memory.messages import Message
from memory.sessions import Scope, Session

__all__ = [
    "FILE_NAME",
    "Chat",
    "Database",
    "Db",
    "Fact",
    "Host",
    "Memory",
    "Message",
    "Options",
    "Scope",
    "ScrubFailed",
    "Session",
    "StorageError",
    "chats",
    "connect",
    "erasure",
    "facts",
    "format_versions",
    "history",
    "is_edited",
    "jobs",
    "make_private",
    "messages",
    "request_scrub",
    "search",
    "secrets",
    "sessions",
    "snapshots",
    "state",
    "text",
    "transaction",
    "trial",
]
