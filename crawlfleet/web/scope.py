"""Which links a crawl follows."""

from collections.abc import Sequence

from crawlfleet.web.domains import domain_pattern
from crawlfleet.web.patterns import Patterns
from crawlfleet.web.urls import host_of, path_of


class Scope:
    """A crawl request's four link filters. Raises ValueError for a bad domain or pattern.

    None or nothing in `allowed_domains` or `allow_regex` allows all. None in `deny_extensions`
    means Scrapy's list, less `pdf` with `wants_pdf`. A pattern that times out refuses the link.
    """

    def __init__(
        self,
        *,
        allowed_domains: Sequence[str] | None,
        allow_regex: Sequence[str] | None,
        deny_regex: Sequence[str] | None,
        deny_extensions: Sequence[str] | None,
        wants_pdf: bool = False,
    ) -> None:
        if deny_extensions is None:
            # Importing Scrapy is slow, and services that only validate have no need of it.
            from scrapy.linkextractors import IGNORED_EXTENSIONS

            deny_extensions = [e for e in IGNORED_EXTENSIONS if e != "pdf" or not wants_pdf]
        self._domains = frozenset(map(domain_pattern, allowed_domains or ()))
        self._allow = Patterns(allow_regex) if allow_regex else None
        self._deny = Patterns(deny_regex) if deny_regex else None
        self._extensions = tuple("." + e.strip().lstrip("*.").lower() for e in deny_extensions)
        self._last_parts = frozenset(e.rpartition(".")[2] for e in self._extensions)

    def refusal(self, url: str) -> str | None:
        """The name of the field that refuses a normal URL, or None if it may be followed."""
        if field := self.seed_refusal(url):
            return field
        if self.denies_extension(url):
            return "deny_extensions"
        return None if self.matches_allow_regex(url) else "allow_regex"

    def denies_extension(self, url: str) -> bool:
        path = path_of(url).lower()
        if ";" in path:
            path = path.rpartition("/")[2].partition(";")[0]
        return path.rpartition(".")[2] in self._last_parts and path.endswith(self._extensions)

    def matches_allow_regex(self, url: str) -> bool:
        return not self._allow or bool(self._allow.search(url))

    def seed_refusal(self, url: str) -> str | None:
        """As `refusal`, for where a seed redirects: only the domains and `deny_regex` apply."""
        if self._domains and not self._covers(host_of(url).removesuffix(".")):
            return "allowed_domains"
        return "deny_regex" if self.denies_by_regex(url) else None

    def denies_by_regex(self, url: str) -> bool:
        return bool(self._deny and self._deny.search(url) is not False)

    def _covers(self, name: str) -> bool:
        # No listed domain is longer than a DNS name, so the rest need not be walked.
        name = name[-255:]
        while name and name not in self._domains:
            name = name.partition(".")[2]
        return bool(name)
