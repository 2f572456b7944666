"""A crawler process of `crawlfleet crawl`: the cluster's crawler, with files in place of Kafka.

Run as `python -m crawlfleet.local.worker DIRECTORY [OUTPUT]`, with settings in the environment.
"""

import logging
import sys
from pathlib import Path

from crawlfleet.frontier.store import open_store
from crawlfleet.streams.file_overflow import FileOverflow
from crawlfleet.streams.file_sink import FileSink
from crawlfleet.utils.config import load_settings
from crawlfleet.utils.errors import CrawlfleetError
from crawlfleet.utils.jsonio import Record
from crawlfleet.utils.logs import configure_logging
from crawlfleet.utils.settings import Settings
from crawlfleet.utils.tasks import run_until_signal

# Exit codes after which a restart would not help.
FAILED = 3
READER_GONE = 141
SHOWN_FAILURES = 3

logger = logging.getLogger("crawlfleet.worker")


class _ExplainingSink(FileSink):
    """Shows the first failures, so that a crawl which gets nothing says why."""

    _shown = 0

    async def event(self, record: Record) -> None:
        if self._shown < SHOWN_FAILURES:
            self._shown += 1
            logger.warning("%s failed: %s", record["url"], ascii(record["error"]["message"])[1:-1])
        await super().event(record)


async def _work(settings: Settings, directory: Path, output: Path | None) -> None:
    # The parent imports this module for its exit codes, and has no need of Scrapy.
    from crawlfleet.crawler.service import run_crawler

    async with (
        open_store(settings.redis_url, service=True) as store,
        _ExplainingSink(output, directory / "output.lock") as sink,
    ):
        await run_crawler(settings, store, sink, FileOverflow(directory / "overflow"))


def _main(directory: str, output: str | None = None) -> int:
    try:
        settings = load_settings()
        configure_logging(settings, "crawler", quiet=True)
        run_until_signal(_work(settings, Path(directory), Path(output) if output else None))
    except BrokenPipeError:
        return READER_GONE
    except CrawlfleetError as error:
        print(f"crawlfleet: {error}", file=sys.stderr)
        return error.exit_code if error.exit_code != 1 else FAILED
    return 0


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
