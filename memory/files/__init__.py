"""MEMORY.md and HISTORY.md: the files that people read, and edit."""
