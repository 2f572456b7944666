"""The key by which the duplicate filter knows a URL. What is requested is never changed."""

import re
import string
from collections.abc import Sequence
from hashlib import blake2b

_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}")
_UNRESERVED = {f"%{ord(c):02X}": c for c in string.ascii_letters + string.digits + "-._~"}
# Sites also use these names for things with pages of their own, such as a conference's sessions.
# So they are ignored only with a long random value, or before ColdFusion's other half of an id.
_ONLY_WITH = {
    "sessionid": r"(?=[^=&;]{9}=[^&;/]{0,200}?(?:\d{24}|(?=[a-z0-9]{16})(?:[a-z]*+\d++[a-z]){3}))",
    "cfid": r"(?=.{0,200}?cftoken=)",
}


class Fingerprinter:
    """Maps a normal URL to 12 bytes, the same for spellings that name the same page.

    `ignored_parameters` match in any case, and a final `*` is a wildcard.
    """

    def __init__(self, ignored_parameters: Sequence[str]) -> None:
        names = "|".join(map(_name_pattern, ignored_parameters)) or "(?!)"
        self._in_path = re.compile(f";(?:{names})=[^;/]*", re.I)
        # Some sites part their parameters with `;`, so a value ends there too.
        self._in_query = re.compile(f"[&;](?:{names})(?:=[^&;]*|(?=[&;]|$))", re.I)

    def __call__(self, url: str) -> bytes:
        if "%" in url:
            url = _ESCAPE.sub(_plain_escape, url)
        key, _, query = url.partition("?")
        if ";" in key:
            key = self._in_path.sub("", key)
        if query and (query := self._in_query.sub("", "&" + query)[1:]):
            parameters = [part for part in query.split("&") if part]
            # Order can carry meaning among bare words and among the values of one name.
            if all("=" in part for part in parameters):
                parameters.sort(key=lambda part: part.partition("=")[0])
            key += "?" + "&".join(parameters)
        return blake2b(key.encode(), digest_size=12).digest()

    def without_ignored(self, url: str) -> str:
        """The URL without the ignored parameters of its query."""
        address, _, query = url.partition("?")
        query = self._in_query.sub("", "&" + query)[1:]
        return f"{address}?{query}" if query else address

    def tidy(self, url: str) -> str:
        """The URL without any ignored parameter, and otherwise as it is."""
        if "?" not in url and ";" not in url:
            return url
        address, hash_sign, fragment = url.partition("#")
        path, mark, query = address.partition("?")
        return (
            self.without_ignored(self._in_path.sub("", path) + mark + query) + hash_sign + fragment
        )


def _name_pattern(name: str) -> str:
    if name.endswith("*"):
        return re.escape(name[:-1]) + "[^=&;/]*"
    return _ONLY_WITH.get(name.lower(), "") + re.escape(name)


def _plain_escape(match: re.Match[str]) -> str:
    escape = match[0].upper()
    return _UNRESERVED.get(escape, escape)
