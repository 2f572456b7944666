"""Chooses the pages that trap defence examines, so that an ordinary site costs it little."""

from dataclasses import dataclass

from crawlfleet.frontier.requests import QueuedRequest
from crawlfleet.frontier.trap_state import DomainCrawl
from crawlfleet.utils.recent import Recent

# A domain is large once this crawler has fetched or queued so many of its pages, or at this depth.
LARGE_DOMAIN = 100
LARGE_DEPTH = 25
# Until this crawler has had this many pages of a pattern, they are sampled with their domain's.
LARGE_PATTERN = 4
NEW_PAGES_PER_GAP = 4
LONGEST_GAP = 32


@dataclass(slots=True)
class Sample:
    """Pages that are sampled together. The longer they keep being new, the fewer are examined."""

    size: int = 0
    new_in_a_row: int = 0
    passed_over: int = 0

    @property
    def keeps_being_new(self) -> bool:
        return self.new_in_a_row > 1

    def take(self) -> int:
        """How many pages this one stands for; 0 if it is not to be examined."""
        self.passed_over += 1
        if self.passed_over <= self.new_in_a_row // NEW_PAGES_PER_GAP:
            return 0
        pages, self.passed_over = self.passed_over, 0
        return pages

    def note(self, *, new: bool) -> None:
        most = NEW_PAGES_PER_GAP * LONGEST_GAP
        self.new_in_a_row = min(self.new_in_a_row + 1, most) if new else 0


class Sampler:
    """This crawler's samples, and its count of each domain's pages. Neither is in Redis."""

    def __init__(self) -> None:
        self._samples: Recent[int, Sample] = Recent(20_000)

    def count_pages(self, crawl: DomainCrawl, pages: int) -> None:
        self._sample(crawl, "").size += pages

    def is_large(self, crawl: DomainCrawl, request: QueuedRequest) -> bool:
        return request.depth >= LARGE_DEPTH or self._sample(crawl, "").size >= LARGE_DOMAIN

    def sample_for(self, crawl: DomainCrawl, pattern: str) -> Sample:
        """Call it once for each page."""
        sample = self._sample(crawl, pattern)
        sample.size += 1
        return sample if sample.size > LARGE_PATTERN else self._sample(crawl, "")

    def _sample(self, crawl: DomainCrawl, pattern: str) -> Sample:
        key = hash((crawl.run, crawl.domain, pattern))
        return self._samples.get(key) or self._samples.put(key, Sample())
