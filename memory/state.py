"""Named values that belong to the whole bot and outlive the process."""

from memory.database import Db


def get(db: Db, name: str) -> str | None:
    row = db.execute("SELECT value FROM state WHERE name = ?", (name,)).fetchone()
    return row[0] if row else None


def put(db: Db, name: str, value: str) -> None:
    db.execute("INSERT OR REPLACE INTO state VALUES (?, ?)", (name, value))


def remove(db: Db, name: str) -> bool:
    return db.execute("DELETE FROM state WHERE name = ?", (name,)).rowcount > 0


def starting_with(db: Db, prefix: str) -> dict[str, str]:
    """The values whose names start with `prefix`, by the rest of their names."""
    rows = db.execute("SELECT name, value FROM state WHERE name >= ?1 AND name < ?1 || char(127)", (prefix,))
    return {name.removeprefix(prefix): value for name, value in rows}
