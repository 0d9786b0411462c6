"""The front end for Telegram, and the only place that knows its types."""
