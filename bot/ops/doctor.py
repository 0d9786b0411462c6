"""The doctor's checks of the data folder and the models. They change nothing and create nothing."""

import os
import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from bot import access
from bot.app import DEFAULT_MODEL
from bot.ops.finding import Finding
from bot.ops.report import INCIDENT
from bot.settings import Settings
from bot.spending import dollars
from catalog import Catalog, Entry
from memory import FILE_NAME, format_versions, state, trial

SPARE_BYTES = 100_000_000
COLUMNS = ("model", "gateway", "save_memory", "details", "time", "cost", "retires")
_ADVICE = {
    "timeout": "was too slow. For a local model, raise its time_limit in models.toml",
    "rate_limited": "is over its rate limit. Try again in a minute, or raise the account's limit",
    "too_large": "has too small a window. Raise the server's context size, or use another model",
    "rejected": "refused the request. Check its name and options in models.toml",
    **dict.fromkeys(("unavailable", "cut"), "cannot be reached. Check the network and {base_variable}"),
}
_NO_CALL = "answered without a valid save_memory call. Use a model that is better at calling tools"


@dataclass(kw_only=True)
class Stored:
    """What the data folder tells."""

    findings: list[Finding] = field(default_factory=list)
    default_model: str | None = None
    has_admin: bool


def examine_folder(settings: Settings, *, running: bool) -> Stored:
    folder, stored = settings.data_dir.absolute(), Stored(has_admin=bool(settings.admins))
    path = folder / FILE_NAME
    nearest = next(place for place in (folder, *folder.parents) if os.path.exists(place))  # noqa: PTH110
    if not nearest.is_dir() or not os.access(nearest, os.R_OK | os.W_OK | os.X_OK):
        problem = f"This account cannot write to {folder}. Set REMEMBOT_DATA_DIR to a folder that it owns."
        stored.findings.append(Finding("FAIL", problem))
        return stored

    free, size = shutil.disk_usage(nearest).free, path.stat().st_size if path.exists() else 0
    room = f"The data folder {folder} has {free / 1e9:,.1f} GB free."
    if free < 2 * size + SPARE_BYTES:
        remedy = "Make room: erasing and upgrading need twice the database's size."
        stored.findings.append(Finding("warn" if free else "FAIL", f"{room} {remedy}"))
    else:
        stored.findings.append(Finding("ok", room))
    if path.exists():
        _examine_database(path, settings, stored, running)
    else:
        stored.findings.append(Finding("ok", "There is no database yet; the first start makes one."))
    if not stored.has_admin:
        problem = "There is no admin. Open the link that the bot prints at its start, or set REMEMBOT_ADMINS."
        stored.findings.append(Finding("warn", problem))
    return stored


def _examine_database(path: Path, settings: Settings, stored: Stored, running: bool) -> None:
    """Opened directly, since `memory.connect` would migrate it under a running bot."""
    report = stored.findings.append
    if not os.access(path, os.R_OK | os.W_OK):
        return report(Finding("FAIL", f"This account cannot write to {path}. Make it the file's owner."))
    try:
        with closing(sqlite3.connect(path)) as db:
            version, newest = format_versions(db)
            if version > newest:
                return report(Finding("FAIL", f"{path} comes from a newer Remembot. Upgrade this one."))
            if db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("its pages are inconsistent")
            upgrade = " The next start upgrades its format." * (version < newest)
            report(Finding("ok", f"The database is sound.{upgrade}"))
            if version:
                stored.default_model = state.get(db, DEFAULT_MODEL)
                stored.has_admin = bool(access.admins(db, settings))
                for name, text in state.starting_with(db, INCIDENT).items():
                    deaf = running and name == "intake"
                    report(Finding("FAIL" if deaf else "warn", f"Open incident: {text}"))
    except sqlite3.OperationalError as error:
        report(Finding("FAIL", f"Cannot read {path}: {error}. Check the disk, and what holds the file."))
    except sqlite3.DatabaseError as error:
        remedy = "Move the data folder away and run `remembot restore` with a backup."
        report(Finding("FAIL", f"{path} is damaged: {error}. {remedy}"))
    return None


async def examine_models(catalog: Catalog, default: Entry) -> tuple[list[list[str]], list[Finding]]:
    """A row of `COLUMNS` for each model of the consolidation chain."""
    with_all_keys = {name: replace(gateway, is_set_up=True) for name, gateway in catalog.gateways.items()}
    chain = replace(catalog, gateways=with_all_keys).memory_route(default)
    trials = await trial.try_models(catalog, [entry for entry in chain if catalog.usable(entry)])

    rows, problems = [], []
    for entry in chain:
        gateway = catalog.gateways[entry.gateway]
        cells = [f"no {gateway.key_variable}", "", "", ""]
        if made := trials.get(entry):
            last = made.attempts[-1]
            cost = dollars(sum(attempt.cost for attempt in made.attempts))
            cells = [
                f"failed: {last.outcome}" if made.details is None else "called",
                "" if made.details is None else f"{made.details} of {len(trial.DETAILS)}",
                f"{sum(attempt.seconds for attempt in made.attempts):.1f} s",
                "?" if entry.input_price is None else cost,
            ]
            if made.details is None:
                advice = _ADVICE.get(last.outcome, _NO_CALL).format(base_variable=gateway.base_variable)
                problems.append(last.remedy or f"{entry.id} {advice}.")
            elif made.details < len(trial.DETAILS) / 2:
                problems.append(f"{entry.id} left most details out of its summary. Prefer a stronger model.")
        rows.append([entry.id, entry.gateway, *cells, str(entry.retires or "")])

    findings = [Finding("warn", text) for text in dict.fromkeys([*problems, *catalog.notices()])]
    if saving := [entry.id for entry, made in trials.items() if made.details is not None]:
        findings.append(Finding("ok", f"Conversations will be saved to memory by {saving[0]}."))
    else:
        problem = "No model can save conversations to memory. Mend one of the above, or add a provider's key."
        findings.append(Finding("FAIL", problem))
    return rows, findings
