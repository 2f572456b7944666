"""Whether a reply is a page that shows its site to be up, and whether that page is whole."""

from crawlfleet.crawler.outages.attempts import Attempt
from crawlfleet.net.client import Reply
from crawlfleet.net.errors import FetchError


def is_good_page(attempt: Attempt, result: Reply | FetchError) -> bool:
    is_served = isinstance(result, Reply) and result.status in (200, 304)
    return is_served and attempt.request.method == "GET"


def refuse_first_broken_body(attempt: Attempt, reply: Reply) -> None:
    """A site that goes down cuts the pages that it was sending, so such a page gets one retry.

    Where a site's second try is cut as well, its pages are taken as they come, until one is whole.
    """
    site, request = attempt.site, attempt.request
    if not reply.broke_off:
        site.cuts_pages = False
    elif attempt.job.request.attempts:
        site.cuts_pages = True
    # A spider's own request has a watcher, which applies Scrapy's rules for such a body.
    elif is_good_page(attempt, reply) and not (
        attempt.is_last or site.cuts_pages or request.watcher
    ):
        raise FetchError("data_loss", "the body broke off", retry=True)
