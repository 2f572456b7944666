"""One attempt to log in: fetch the form, submit it, and look for the text that shows success."""

import asyncio
from contextlib import suppress
from urllib.parse import quote_plus

from crawlfleet.crawler.login.browsing import ShownPage, Tab, shows
from crawlfleet.frontier.options import Login
from crawlfleet.net.errors import FetchError
from crawlfleet.web.forms import NoSuchForm, asks_for_password, fill_form
from crawlfleet.web.urls import drops_tls, origin_of, parse_seed, path_of


class LoginRefused(Exception):
    """Another attempt would go no better. The message quotes none of the login's values."""


async def log_in(tab: Tab, login: Login) -> str:
    """Returns the URL of a page that shows whether the session lasts, or "" if none is known.

    Raises LoginRefused, or FetchError for trouble that may pass.
    """
    start = _usable(await tab.open(parse_seed(login["url"])))
    where = _place(start.document.url)
    # Some sites have the text on their login page too, where it then proves nothing by itself.
    shown_before = await shows(start.document, login["success"])
    try:
        submission = await asyncio.to_thread(fill_form, start.document, login["fields"])
    except NoSuchForm as error:
        if shown_before and start.status == 200:
            return start.document.url
        raise LoginRefused(f"{where} answers {start.status}, and {error}") from None
    sources = parse_seed(login["url"]), start.document.url
    if tab.lacks_tls(submission.url) or any(drops_tls(url, submission.url) for url in sources):
        raise LoginRefused(f"the form at {where} would send the password without TLS")
    form = submission.body if submission.method == "POST" else None
    end = _usable(await tab.open(submission.url, form=form, referer=start.document.url))

    asks_again = await asyncio.to_thread(asks_for_password, end.document.html, login["fields"])
    if not await shows(end.document, login["success"]) or (shown_before and asks_again):
        if tab.lacks_tls(end.document.url):
            cause = "is plain http, where the cookies of an https seed are not sent"
        elif asks_again:
            cause = "shows the form again; check the values in login.fields"
        else:
            cause = "lacks the text of login.success; check that text, and login.fields"
        if submission.strangers:
            cause += f" (the form has no field {', '.join(submission.strangers)})"
        raise LoginRefused(f"the form at {where} led to a page of status {end.status} that {cause}")
    url = end.document.url
    holds_values = form is None and any(quote_plus(v) in url for v in login["fields"].values())
    if end.redirected and not holds_values:
        # Some sites greet a user only once, and then that page can tell nothing later.
        with suppress(FetchError):
            if await shows((await tab.open(url)).document, login["success"]):
                return url
    return ""


def _usable(page: ShownPage) -> ShownPage:
    if page.status in (408, 429) or page.status >= 500:
        raise FetchError("login", f"{_place(page.document.url)} answers {page.status}", retry=True)
    return page


def _place(url: str) -> str:
    """A query may hold the form's values, so a message never has one."""
    return origin_of(url) + path_of(url)
