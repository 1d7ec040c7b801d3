"""Logs on standard error, plain or as JSON Lines, free of secrets and of anything that a terminal would obey."""

import json
import logging
import re
import sys
from datetime import UTC, datetime
from typing import Any

FORMATS = ("plain", "json")
LEVELS = ("debug", "info", "warning", "error")

# C0 and C1 controls, line and paragraph separators, bidirectional controls, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNSAFE_IN_JSON = re.compile(f"(?!\n){_UNSAFE.pattern}")
_URL_LOGIN = re.compile(r"(?<=://)\S{0,2048}@")
_NAMED_SECRET = re.compile(r"""(?i)((?:password|secret|token)(?:=|['"]: ))('[^']*'|"[^"]*"|[^\s&]+)""")
_HIDDEN = "***"
# Hiding every "a" would garble messages, and show what the secret is.
_SHORTEST_SECRET = 4
_RECORD_ATTRIBUTES = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}

_secrets: set[str] = set()


def printable(text: str) -> str:
    """One line in which every control character is spelled out."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def printable_json(value: Any, *, indent: int | None = None, ascii_only: bool = False) -> str:
    """JSON that is safe to show. The escapes lose nothing."""
    text = json.dumps(value, ensure_ascii=ascii_only, indent=indent, default=str)
    return _UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def hide(secret: str) -> None:
    """Keep this text out of every later log line and error message."""
    if len(secret) >= _SHORTEST_SECRET:
        _secrets.add(secret)


def redact(text: str) -> str:
    """Without the logins of URLs, the values of `password=` and the like, and whatever `hide` was given."""
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, _HIDDEN)
    return _NAMED_SECRET.sub(rf"\1{_HIDDEN}", _URL_LOGIN.sub(f"{_HIDDEN}@", text))


class _Plain(logging.Formatter):
    def __init__(self, timed: bool) -> None:
        super().__init__()
        self._timed = timed

    def format(self, record: logging.LogRecord) -> str:
        start = f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} " if self._timed else ""
        if record.levelno != logging.INFO:
            start += f"{record.levelname.lower()}: "
        more = list(getattr(record, "details", ()))
        if record.exc_info:
            more += self.formatException(record.exc_info).split("\n")
        # Only a record's first line starts in the first column, so no text can pose as another record.
        return "\n  ".join(printable(redact(line)) for line in [start + record.getMessage(), *more])


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        extra = {name: value for name, value in vars(record).items() if name not in _RECORD_ATTRIBUTES}
        if record.exc_info:
            extra["exception"] = self.formatException(record.exc_info)
        return printable_json(_redacted({**entry, **extra, **entry}))


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(name): _redacted(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(item) for item in value]
    return value if value is None or isinstance(value, int | float) else redact(str(value))


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            # Looked up for each record, because a progress bar replaces the stream while it shows.
            sys.stderr.write(self.format(record) + "\n")
            sys.stderr.flush()
        except Exception:
            self.handleError(record)


def configure(format: str = "plain", level: str = "info", *, timed: bool = True) -> None:
    """Send all logs to standard error. `extra=` becomes JSON fields; `extra={"details": [...]}` also plain lines.

    Other libraries are held to warnings, because their debug logs quote credentials and documents.
    """
    root, handler = logging.getLogger(), _Handler()
    handler.setFormatter(_Json() if format == "json" else _Plain(timed))
    root.handlers = [*(each for each in root.handlers if not isinstance(each, _Handler)), handler]
    root.setLevel(logging.ERROR if level == "error" else logging.WARNING)
    for name in ("indexer", "consumers"):
        logging.getLogger(name).setLevel(level.upper())
