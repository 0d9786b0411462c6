"""`remembot models`"""

import click
from tabulate import tabulate

from bot.app import DEFAULT_MODEL
from bot.cli import shared
from catalog import Catalog, CatalogError, Entry
from memory import FILE_NAME, state


@click.command()
def models() -> None:
    """Print the catalog: each entry's gateway, price and state, and the chains that your keys give."""
    config = shared.load()
    catalog, stored = config.catalog(), None
    if (config.settings.data_dir / FILE_NAME).exists():
        with shared.database(config.settings) as db:
            stored = state.get(db, DEFAULT_MODEL)
    try:
        default = catalog.chosen(stored)
        summary = [
            f"Default: {default.id}",
            f"Consolidation: {_arrows(catalog.memory_route(default))}",
            f"Speech: {_arrows(catalog.speech_route()) or 'none is set up'}",
            f"Embeddings: {catalog.embedding.id if catalog.embedding else 'none; search is by words'}",
        ]
    except CatalogError as error:
        default, summary = None, [str(error)]

    rows = [_row(catalog, entry, default) for entry in catalog.entries.values()]
    columns = ("id", "use", "gateway", "$ per 1M in/out", "state", "falls back to")
    click.echo(f"{tabulate(rows, columns, disable_numparse=True)}\n")
    click.echo("\n".join([*summary, *catalog.notices()]))


def _row(catalog: Catalog, entry: Entry, default: Entry | None) -> list[str]:
    gateway = catalog.gateways[entry.gateway]
    if not gateway.is_set_up:
        standing = f"no {gateway.key_variable}"
    elif entry.retires:
        standing = f"{'retires' if catalog.usable(entry) else 'retired'} {entry.retires}"
    else:
        standing = "ready"
    if entry.minute_price is not None:
        price = f"{entry.minute_price:.2g} a minute"
    else:
        price = "?" if entry.input_price is None else f"{entry.input_price:.2f} / {entry.output_price or 0:.2f}"

    spares = []
    if default and entry in catalog.choices():
        spares = catalog.chat_route(entry, default)[1:]
    elif default and entry in (route := catalog.memory_route(default) + catalog.speech_route()):
        spares = [later for later in route[route.index(entry) + 1 :] if later.kind == entry.kind]
    use = entry.kind if entry.kind != "chat" else "hidden" if entry.hidden else entry.tier
    return [entry.id, use, entry.gateway, price, standing, _arrows(spares)]


def _arrows(route: list[Entry]) -> str:
    return " > ".join(entry.id for entry in route)
