"""Memory on its way in from other programs' files, and out as a zip."""

from memory.transfer.exporting import export_chat

__all__ = ["export_chat"]
