"""Makes the CLOSESPIDER_* counts hold for a whole crawl, however many processes work on it."""

from collections.abc import Callable, Mapping

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.extensions.closespider import CloseSpider

_COUNTED = {
    "items": ("itemcount", signals.item_scraped),
    "pages": ("pagecount", signals.response_received),
    "errors": ("errorcount", signals.spider_error),
}


class CloseLimits:
    """Counts into `counts` what a setting limits, and calls `changed` each time."""

    def __init__(
        self, crawler: Crawler, counts: dict[str, int], changed: Callable[[], None]
    ) -> None:
        def counter(name: str) -> Callable[[], None]:
            def count() -> None:
                counts[name] += 1
                changed()

            return count

        extension = crawler.get_extension(CloseSpider)
        limits = extension.close_on if extension else {}
        self._limits = {n: limits[key] for n, (key, _) in _COUNTED.items() if limits.get(key)}
        # Scrapy holds receivers only weakly.
        self._receivers = {name: counter(name) for name in self._limits}
        for name, receiver in self._receivers.items():
            crawler.signals.connect(receiver, _COUNTED[name][1])

    def reached(self, totals: Mapping[str, int]) -> str | None:
        """The reason to close with, given the counts of all the crawl's spiders."""
        for name, limit in self._limits.items():
            if totals.get(name, 0) >= limit:
                return f"closespider_{_COUNTED[name][0]}"
        return None
