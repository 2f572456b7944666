"""Links whose names end like a file's: only the reply's headers can tell a file from a page."""

import re
from dataclasses import dataclass

from crawlfleet.crawler.job import Job
from crawlfleet.frontier.requests import Kind
from crawlfleet.utils.recent import Recent
from crawlfleet.web.file_names import often_names_a_page
from crawlfleet.web.urls import host_of, origin_of, path_of

# Once this many links of one kind were files and none was a page, the rest are not asked for.
ENOUGH_FILES = 5
_DIGITS = re.compile(r"\d+")


@dataclass(slots=True)
class _Found:
    """What the links of one kind have proved to be."""

    files: int = 0
    pages: int = 0


def must_prove_page(job: Job) -> bool:
    """Whether the job's reply is wanted only if it is HTML."""
    request = job.request
    if job.options.deny_extensions is not None or request.kind not in (Kind.LINK, Kind.LISTED):
        return False
    named_like_file = job.config.scope.denies_extension
    return named_like_file(request.url) or bool(request.via and named_like_file(request.via[0]))


def worth_asking(job: Job, url: str) -> bool:
    """A name such as `photo.jpg` is not worth another host's time, or a place under a cap."""
    if often_names_a_page(url):
        return True
    return host_of(url) == host_of(job.request.url) and not job.options.domain_max_pages


class KnownFiles:
    """Learns, for each folder and ending, whether a site keeps real files there."""

    def __init__(self) -> None:
        self._found: Recent[int, _Found] = Recent(20_000)

    def is_file(self, run: str, url: str) -> bool:
        found = self._found.get(_kind_of(run, url))
        if found is None or found.pages or often_names_a_page(url):
            return False
        return found.files >= ENOUGH_FILES

    def note(self, run: str, url: str, *, is_page: bool) -> None:
        kind = _kind_of(run, url)
        found = self._found.get(kind) or self._found.put(kind, _Found())
        found.pages += is_page
        found.files += not is_page


def _kind_of(run: str, url: str) -> int:
    folder, _, name = path_of(url).rpartition("/")
    return hash((run, origin_of(url), _DIGITS.sub("0", folder), name.rpartition(".")[2].lower()))
