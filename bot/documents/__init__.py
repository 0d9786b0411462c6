"""The text of the files that people send: PDF, DOCX and plain text of any kind."""

from bot.documents.document import MAX_BYTES, Document, Part, Unreadable
from bot.documents.reader import read

__all__ = ["MAX_BYTES", "Document", "Part", "Unreadable", "read"]
