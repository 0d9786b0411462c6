"""One request through litellm: its shape, its reply and its failures."""
