"""Makes the links of a page's content absolute."""

from collections.abc import Sequence
from functools import lru_cache

from crawlfleet.web.fingerprints import Fingerprinter
from crawlfleet.web.urls import Base, resolve

_fingerprinter = lru_cache(maxsize=4)(Fingerprinter)


class ContentLinks:
    """Resolves hrefs with their fragments, and without tracking parameters."""

    def __init__(
        self, url: str, base: str | None, encoding: str, ignored_parameters: Sequence[str]
    ) -> None:
        page = resolve(url) or "http://unknown.invalid/"
        self._base = Base((base and resolve(base, page)) or page, encoding)
        self._tidy = _fingerprinter(tuple(ignored_parameters)).tidy

    def absolute(self, href: str) -> str | None:
        """None for what leads to no page or person, such as `javascript:` and `data:`."""
        href = href.strip()
        if href[:7].lower().startswith(("mailto:", "tel:", "ftp:")):
            return "".join(href.split())
        if href.startswith("data:"):
            return None
        address, _, fragment = href.partition("#")
        url = self._base.resolve(address or "#")
        if url is None:
            return None
        return self._tidy(url) + ("#" + "%20".join(fragment.split()) if fragment else "")
