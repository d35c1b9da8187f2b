"""The log: one JSON object per line, on standard error."""

import logging
import warnings
from contextvars import ContextVar
from datetime import UTC, datetime

import orjson

from .problems import stack_of

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info and record.exc_info[1]
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "message": record.getMessage().encode(errors="replace").decode(),
            "request_id": request_id.get(),
            "stack": stack_of(error) if error else None,
            **getattr(record, "fields", {}),
        }
        return orjson.dumps({name: value for name, value in line.items() if value is not None}).decode()


def _log_warning(_text: object, category: type[Warning], filename: str, line: int, *_: object) -> None:
    """A library's text may quote a cell."""
    logging.getLogger(__name__).warning("%s at %s:%d", category.__name__, filename, line)


def start_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(handlers=[handler], force=True)
    logging.getLogger(__package__).setLevel(level.upper())
    logging.getLogger("uvicorn").setLevel(level.upper())
    warnings.showwarning = _log_warning  # type: ignore[assignment]
    # Its warnings quote bytes of the body.
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)
