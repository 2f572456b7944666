"""Where a page sends the browser by itself: `Refresh`, and plain JavaScript redirects."""

import re

_REFRESH = re.compile(
    r"\s*+[\d.]++(?=[\s;,])\s*+[;,]?\s*+(?:url\s*+=\s*+)?"
    r"""(?:"([^"]*)|'([^']*)|(.+))""",
    re.I | re.S | re.A,
)

_LITERAL = r"""("(?:[^"\\\n]|\\.|(?!))*+"|'(?:[^'\\\n]|\\.|(?!))*+'|`(?:[^`\\$]|\\.|(?!))*+`)"""
# A literal that is only the start of an expression is not the target.
_REDIRECT = re.compile(
    rf"location(?:(?:\.href)?\s*+=|\.(?:replace|assign)\s*+\()\s*+{_LITERAL}(?!\s*+[+.\[?])"
)
# Searched for just before `location`: a variable or some other object's field.
_NOT_THE_WINDOW = re.compile(
    r"(?:[\w$]|\b(?:var|let|const)\s+|(?<!window)(?<!document)(?<!self)(?<!top)(?<!parent)\.)\Z"
)
_STRING_OR_COMMENT = re.compile(
    r"""("(?:[^"\\\n]|\\.|(?!))*+"?|'(?:[^'\\\n]|\\.|(?!))*+'?"""
    r"""|`(?:[^`\\]|\\.|(?!))*+`?|\\.)"""
    r"|(?://|<!--)[^\n\r]*+|/\*.*?(?:\*/|\Z)",
    re.S,
)
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|(.))")


def refresh_target(content: str) -> str | None:
    """The href in a `Refresh` header or `<meta>`; None if it is malformed or only reloads."""
    match = _REFRESH.match(content)
    target = match[match.lastindex or 0] if match else ""
    return target if target.strip(" ;,") else None


def script_targets(script: str) -> list[str]:
    """The string literals that `script` assigns to `location` or passes to its methods."""
    if not _REDIRECT.search(script):
        return []
    code = _STRING_OR_COMMENT.sub(lambda token: token[1] or " ", script)
    return [
        _ESCAPE.sub(_unescape, match[1][1:-1])
        for match in _REDIRECT.finditer(code)
        if not _NOT_THE_WINDOW.search(code, max(match.start() - 16, 0), match.start())
    ]


def _unescape(escape: re.Match[str]) -> str:
    return escape[3] or chr(int(escape[1] or escape[2], 16))
