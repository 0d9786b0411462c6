"""Logs as JSON lines on standard error, with no token, key or message text in them.

The text of an exception or of another library's record can hold any of the three, so neither is ever
written: only its type and the place it came from.
"""

import logging
import sys
import threading
import traceback
from collections.abc import Iterable, Iterator

import structlog
from structlog.typing import EventDict, WrappedLogger

from memory.secrets import MASK

log = structlog.get_logger()

_hidden: set[str] = set()


def hide(secrets: Iterable[str]) -> None:
    """Mask these in every later line. Nothing should log one; this is for the day that something does."""
    _hidden.update(secret for secret in secrets if len(secret) >= 8)


def configure(level: str) -> None:
    as_json = structlog.processors.JSONRenderer(ensure_ascii=False)

    def render(logger: WrappedLogger, method: str, event: EventDict) -> str:
        if raised := event.pop("exc_info", None):
            event["error"] = list(_places(raised if isinstance(raised, BaseException) else sys.exception()))
        line = str(as_json(logger, method, event))
        for secret in tuple(_hidden):
            line = line.replace(secret, MASK)
        return line

    structlog.configure(
        processors=[structlog.processors.TimeStamper("iso"), structlog.processors.add_log_level, render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_Libraries(logging.WARNING)], force=True)
    logging.captureWarnings(True)
    sys.excepthook = lambda _type, error, _traceback: log.critical("crashed", exc_info=error)
    threading.excepthook = lambda hook: log.error("thread.crashed", exc_info=hook.exc_value)


class _Libraries(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        log.log(
            min(record.levelno // 10 * 10, logging.CRITICAL),
            "library",
            logger=record.name,
            at=f"{record.filename}:{record.lineno}",
            exc_info=record.exc_info and record.exc_info[1],
        )


def _places(error: BaseException | None, depth: int = 0) -> Iterator[str]:
    if error is None or depth > 8:
        return
    frames = list(traceback.walk_tb(error.__traceback__))[-12:]
    path = " > ".join(f"{frame.f_globals.get('__name__')}:{line}" for frame, line in frames)
    yield f"{type(error).__name__} at {path}"
    inner = error.exceptions if isinstance(error, BaseExceptionGroup) else [error.__cause__ or error.__context__]
    for cause in inner:
        yield from _places(cause, depth + 1)
