"""One turn: read what arrived, recall, ask the model, and store the exchange with its reply."""

from bot.turn.edits import apply_edit
from bot.turn.turn import Turn

__all__ = ["Turn", "apply_edit"]
