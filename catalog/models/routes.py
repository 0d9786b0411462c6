"""The catalog: which models there are, and in what order each kind of work tries them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from catalog.models import loading
from catalog.models.entries import CatalogError, Entry, Gateway
from catalog.models.files import spelling, suggest

MEMORY_START = "memory/gpt-oss-120b"
RETIREMENT_NOTICE = timedelta(days=30)


def today() -> date:
    return datetime.now(UTC).date()


def price(entry: Entry) -> float:
    """For sorting, cheapest first and unknown last."""
    return math.inf if entry.input_price is None else entry.input_price + (entry.output_price or 0) / 4


def distinct(entries: Iterable[Entry]) -> list[Entry]:
    """The first entry for each gateway and provider's model."""
    first: dict[str, Entry] = {}
    for entry in entries:
        first.setdefault(entry.target, entry)
    return list(first.values())


@dataclass(frozen=True)
class Catalog:
    entries: Mapping[str, Entry]
    gateways: Mapping[str, Gateway]
    _default: Entry | None = None
    _embedding: Entry | None = None

    @classmethod
    def load(cls, env: Mapping[str, str], folder: Path) -> "Catalog":
        """Reads the settings in `env` and the folder's models.toml, if any. Raises CatalogError."""
        env = {name: value.strip() for name, value in env.items() if value and value.strip()}
        gateways, entries = loading.load(env, folder)

        def named(variable: str, kind: str) -> Entry | None:
            ids = [entry.id for entry in entries.values() if entry.kind == kind and not entry.hidden]
            name = spelling(env.get(variable, ""), ids)
            if name and name not in ids:
                raise CatalogError(f"{variable} names no {kind} model ({name!r}); {suggest(name, ids)}")
            return entries.get(name)

        default = named("REMEMBOT_DEFAULT_MODEL", "chat")
        return cls(entries, gateways, default, named("REMEMBOT_EMBEDDING_MODEL", "embedding"))

    def usable(self, entry: Entry) -> bool:
        return self.gateways[entry.gateway].is_set_up and (entry.retires is None or today() < entry.retires)

    def choices(self) -> list[Entry]:
        return [entry for entry in self._usable("chat") if not entry.hidden]

    @property
    def default(self) -> Entry:
        """The chosen default unless it has retired, else the first choice. Raises CatalogError."""
        if self._default and not (gateway := self.gateways[self._default.gateway]).is_set_up:
            raise CatalogError(f"REMEMBOT_DEFAULT_MODEL needs {gateway.key_variable}; set it or name another.")
        if self._default and self.usable(self._default):
            return self._default
        if choices := self.choices():
            return choices[0]
        if any(gateway.key for gateway in self.gateways.values()):
            raise CatalogError("No chat model that has a key is left; add a current one to models.toml.")
        keys = ", ".join(gateway.key_variable for gateway in self.gateways.values() if not gateway.is_set_up)
        raise CatalogError(f"No model is set up; set one of {keys}, or REMEMBOT_API_BASE and REMEMBOT_API_MODEL.")

    def chosen(self, *ids: str | None) -> Entry:
        """The first of these choices that has neither lost its key nor retired, else the default."""
        entries = (self.entries.get(entry_id or "") for entry_id in ids)
        return next((entry for entry in entries if entry and not entry.hidden and self.usable(entry)), self.default)

    @property
    def embedding(self) -> Entry | None:
        return self._embedding if self._embedding and self.usable(self._embedding) else None

    @property
    def secrets(self) -> list[str]:
        return [gateway.key for gateway in self.gateways.values() if gateway.key]

    def chat_route(self, first: Entry, default: Entry, *, vision: bool = False) -> list[Entry]:
        """`first`, its fallbacks, the default, then the cheapest entry of each gateway not yet tried."""
        able = [entry for entry in self.choices() if entry.vision or not vision]
        spares = sorted((entry for entry in able if entry.tier != "premium"), key=price)
        route = [first] if first in able else []
        route += [entry for entry in (*self._fallbacks(first), default) if entry in spares]
        for entry in spares:
            if all(entry.gateway != tried.gateway for tried in route):
                route.append(entry)
        route = distinct(route)
        return route if len(route) > 1 else distinct(route + spares)[:2]

    def memory_route(self, default: Entry) -> list[Entry]:
        return distinct(filter(self.usable, [*self._fallbacks(self.entries[MEMORY_START]), default]))

    def speech_route(self) -> list[Entry]:
        return distinct(filter(self.usable, (e for s in self._usable("speech") for e in self._fallbacks(s))))

    def notices(self, *, pressing: bool = False) -> list[str]:
        """What the operator should know about the models that are set up, a line each.

        An unknown price is not `pressing`: most often the model is a local one.
        """
        lines = []
        if self._embedding and not (gateway := self.gateways[self._embedding.gateway]).is_set_up:
            lines.append(f"{self._embedding.id} needs {gateway.key_variable}; until then search is by words.")
        for entry in distinct(self.entries.values()):
            if not self.gateways[entry.gateway].is_set_up:
                continue
            if entry.retires and entry.retires <= today() + RETIREMENT_NOTICE:
                state = "retires on {}" if self.usable(entry) else "retired on {} and is skipped"
                lines.append(f"{entry.id} {state.format(entry.retires)}; name a successor in models.toml.")
            elif not pressing and entry.input_price is None and entry.minute_price is None:
                lines.append(
                    f"{entry.id} is not in litellm's price map and counts as free; "
                    "give its prices and context in models.toml."
                )
        return lines

    def _usable(self, kind: str) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.kind == kind and self.usable(entry)]

    def _fallbacks(self, entry: Entry) -> list[Entry]:
        """The entry and those that its pointers lead to, usable or not."""
        seen = {entry.id: entry}
        while entry.fallback and entry.fallback not in seen:
            entry = self.entries[entry.fallback]
            seen[entry.id] = entry
        return list(seen.values())
