"""The flags of `crawl` that add to a request's lists and headers, instead of replacing them."""

from collections.abc import Sequence
from pathlib import Path

from crawlfleet.plugins.registry import validate
from crawlfleet.seeds.cookies import read_cookies_txt
from crawlfleet.utils.errors import InvalidRequest, UsageError
from crawlfleet.utils.jsonio import Record
from crawlfleet.web.patterns import check_pattern


class AddedOptions:
    """The values of `--include`, `--exclude`, `--header` and `--cookies`. Raises UsageError."""

    def __init__(
        self,
        include: Sequence[str] = (),
        exclude: Sequence[str] = (),
        headers: Sequence[str] = (),
        cookies: Path | None = None,
    ) -> None:
        self._patterns = {
            "allow_regex": [_pattern("--include", text) for text in include],
            "deny_regex": [_pattern("--exclude", text) for text in exclude],
        }
        self._headers = [_header(number, text) for number, text in enumerate(headers, 1)]
        self._cookies = read_cookies_txt(cookies) if cookies else []

    def added_to(self, request: Record) -> Record:
        """A valid request with these values after its own. Raises InvalidRequest."""
        added: Record = {
            field: [*(request.get(field) or ()), *patterns]
            for field, patterns in self._patterns.items()
            if patterns
        }
        if self._headers:
            added["headers"] = self._headers_with(request)
        if self._cookies:
            added["cookies"] = [*(request.get("cookies") or ()), *self._cookies]
        return request | added

    def _headers_with(self, request: Record) -> dict[str, list[str]]:
        headers: dict[str, list[str]] = {}
        for name, value in [*(request.get("headers") or {}).items(), *self._headers]:
            values = [value] if isinstance(value, str) else value
            headers.setdefault(name.title(), []).extend(values)
        if "User-Agent" in headers and request.get("useragent"):
            raise InvalidRequest("useragent", "cannot stand beside a User-Agent header; give one")
        if "Cookie" in headers:
            # A request may have only one Cookie header, and it replaces the field `cookie`.
            cookies = filter(None, [request.get("cookie"), *headers["Cookie"]])
            headers["Cookie"] = ["; ".join(cookies)]
        return headers


def _pattern(flag: str, text: str) -> str:
    try:
        check_pattern(text)
    except ValueError as error:
        raise UsageError(f"bad {flag}: {error}") from None
    return text


def _header(number: int, text: str) -> tuple[str, str]:
    """The name and the value. An error quotes neither, since a mistyped name may hold both."""
    name, _, value = (part.strip(" \t") for part in text.partition(":"))
    problem = f"bad --header (number {number})"
    if not name or not value:
        raise UsageError(f"{problem}: write it as 'Name: value', with the quotes")
    try:
        validate({"appid": "a", "crawlid": "a", "url": "example.com", "headers": {name: value}})
    except InvalidRequest as error:
        raise UsageError(f"{problem}: {error}") from None
    return name, value
