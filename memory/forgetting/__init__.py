"""Forgetting for real: out of the tables and the index, and then out of the database file."""
