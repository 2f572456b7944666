"""Failures that a user can foresee and mend."""


class CrawlfleetError(Exception):
    """A failure whose message names the cause and the remedy. Printed without a traceback."""

    exit_code = 1


class UsageError(CrawlfleetError):
    """A bad flag or setting."""

    exit_code = 2


def monitor_failure(error: Exception) -> str:
    """What a requester is told of an unforeseen error, whose own message may hold a secret."""
    return f"the monitor failed on it with {type(error).__name__}; see its log"


class InvalidRequest(CrawlfleetError):
    """A request that cannot be acted on. The message never quotes a cookie or header value."""

    def __init__(self, field: str | None, message: str) -> None:
        super().__init__(f"{field}: {message}" if field else message)
        self.field = field
        self.message = message
