"""Reads the cookies.txt that browsers' extensions, curl and wget write."""

import re
from pathlib import Path

from crawlfleet.utils.errors import UsageError
from crawlfleet.utils.jsonio import Record

MAX_FILE_BYTES = 8 * 1024 * 1024
_HTTP_ONLY = "#HttpOnly_"
_FLAGS = {"TRUE": True, "FALSE": False}
_NUMBER = re.compile(r"-?\d{1,20}(?:\.\d*)?|")
_FORM = "domain, TRUE or FALSE, path, TRUE or FALSE, expiry, name and value, parted by tabs"


def read_cookies_txt(path: Path) -> list[Record]:
    """The file's cookies as the request field `cookies`. An error never quotes a line.

    `http.cookiejar` refuses such a file without its first comment, and quotes a line that it
    cannot read.
    """
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise UsageError(f"--cookies: {path} is over {MAX_FILE_BYTES // 2**20} MiB")
        text = data.decode("utf-8-sig")
    except OSError as error:
        raise UsageError(f"--cookies: cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"--cookies: {path} is not UTF-8 text; save it as UTF-8") from None
    if text.lstrip().startswith(("[", "{")):
        raise UsageError(f"--cookies: {path} is JSON; export it in the Netscape format")
    cookies = []
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        line = line.strip(" ").removeprefix(_HTTP_ONLY)
        if line.strip() and not line.startswith("#"):
            if not (cookie := _read_line(line)):
                raise UsageError(f"--cookies: line {number} of {path} must have {_FORM}")
            cookies.append(cookie)
    if not cookies:
        raise UsageError(f"--cookies: {path} has no cookies")
    return cookies


def _read_line(line: str) -> Record | None:
    # Pasting turns tabs into spaces, and editors take away the tab before an empty value.
    fields = line.split("\t") if "\t" in line else line.split(None, 6)
    if len(fields) < 6 or any(fields[7:]):
        return None
    domain, subdomains, path, secure, expiry, name, value = (f.strip() for f in [*fields, ""][:7])
    if not {subdomains.upper(), secure.upper()} <= _FLAGS.keys() or not _NUMBER.fullmatch(expiry):
        return None
    # wget adds the port to the host, though a cookie goes to every port.
    host = (
        domain.removeprefix(".")
        if domain.count(":") != 1
        else domain.removeprefix(".").partition(":")[0]
    )
    return {
        "name": name,
        "value": value,
        "domain": ("." if _FLAGS[subdomains.upper()] else "") + host,
        "path": path or "/",
        "secure": _FLAGS[secure.upper()],
        # A cookie of the session has no expiry, or 0 or -1 in its place.
        **({"expires": float(expiry)} if expiry and float(expiry) > 0 else {}),
    }
