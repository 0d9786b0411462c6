"""Remembot as its users meet it: Telegram, the terminal, the turn and the commands."""
