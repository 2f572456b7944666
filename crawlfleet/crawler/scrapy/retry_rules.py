"""Foresees whether Scrapy's retry middleware would try a failed request again."""

from scrapy import Request
from scrapy.settings import BaseSettings


class RetryRules:
    """A failure that would be final is checked first, in case it is part of an outage."""

    def __init__(self, settings: BaseSettings) -> None:
        places = settings.get_component_priority_dict_with_base("DOWNLOADER_MIDDLEWARES")
        retrying = any("Retry" in str(name) and at is not None for name, at in places.items())
        self._enabled = retrying and settings.getbool("RETRY_ENABLED")
        self._times = settings.getint("RETRY_TIMES")
        self.statuses = frozenset(map(int, settings.getlist("RETRY_HTTP_CODES")))

    def are_spent(self, request: Request) -> bool:
        meta = request.meta
        if not self._enabled or meta.get("dont_retry"):
            return True
        most = meta.get("max_retry_times")
        return bool(meta.get("retry_times", 0) >= (self._times if most is None else most))
