"""Logs go to standard error, since standard output is for data."""

import json
import logging
from datetime import UTC, datetime

from crawlfleet.utils.redaction import without_logins
from crawlfleet.utils.settings import Settings


def configure_logging(settings: Settings, role: str, *, quiet: bool = False) -> None:
    """`quiet` leaves out the routine messages of the default level."""
    handler = logging.StreamHandler()
    handler.name = "crawlfleet"
    if settings.log_format == "json":
        handler.setFormatter(_JsonFormatter(role))
        logging.captureWarnings(True)
    else:
        line = f"%(asctime)s %(levelname)s {role}: %(message)s"
        handler.setFormatter(_TextFormatter(line, "%Y-%m-%d %H:%M:%S"))
    level = logging.DEBUG if settings.log_level == "DEBUG" else logging.WARNING
    logging.basicConfig(level=level, handlers=[handler])
    if not quiet or settings.log_level != "INFO":
        logging.getLogger("crawlfleet").setLevel(settings.log_level)


class _TextFormatter(logging.Formatter):
    """Leaves out URLs' logins, which Scrapy's messages and tracebacks would show."""

    def format(self, record: logging.LogRecord) -> str:
        return without_logins(super().format(record))


class _JsonFormatter(logging.Formatter):
    """One line of ASCII for each message, its traceback included."""

    def __init__(self, role: str) -> None:
        super().__init__()
        self._role = role

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "service": self._role,
            "pid": record.process,
            "logger": record.name,
            "message": without_logins(record.getMessage()),
        }
        if record.exc_info:
            fields["exception"] = without_logins(self.formatException(record.exc_info))
        return json.dumps(fields)
