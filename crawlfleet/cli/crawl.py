"""The `crawl` command."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from crawlfleet.cli import content_flags
from crawlfleet.cli.crawl_flags import AddedOptions
from crawlfleet.cli.crawl_requests import CrawlRequests, SpiderKind
from crawlfleet.cli.crawl_retry import crawl_to_retry, noting_seeds, refuse_replacing_feeds
from crawlfleet.cli.messages import counted, retry_lines, tell
from crawlfleet.cli.options import ScrapySettings, SpiderOption, named_values
from crawlfleet.cli.progress import Progress
from crawlfleet.crawler.launch import Launch
from crawlfleet.local.crawl import LocalCrawl
from crawlfleet.local.output import Output, refuse_inputs
from crawlfleet.local.output_names import OutputName
from crawlfleet.plugins.summary import summarise
from crawlfleet.utils.config import load_settings
from crawlfleet.utils.errors import CrawlfleetError, UsageError
from crawlfleet.utils.jsonio import Record
from crawlfleet.utils.logs import configure_logging
from crawlfleet.utils.tasks import run_until_signal

INCOMPLETE = 3


def crawl(
    urls: Annotated[list[str] | None, typer.Argument(metavar="URL", help="Where to start.")] = None,
    file: Annotated[
        str | None, typer.Option("--urls", metavar="FILE", help="A file of seeds; - is stdin.")
    ] = None,
    depth: Annotated[
        int | None,
        typer.Option(
            min=-1, help="Levels of links to follow: by default all (-1), or 0 for --urls."
        ),
    ] = None,
    max_pages: Annotated[int | None, typer.Option(min=0, help="Stop after this many.")] = None,
    include: Annotated[
        list[str] | None,
        typer.Option(metavar="REGEX", help="Follow only links that match. May be repeated."),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="REGEX", help="Follow no link that matches. May be repeated."),
    ] = None,
    header: Annotated[
        list[str] | None,
        typer.Option("--header", "-H", metavar="'Name: value'", help="Send it. May be repeated."),
    ] = None,
    sitemaps: Annotated[
        bool, typer.Option("--sitemaps", help="Also crawl what each site's sitemaps list.")
    ] = False,
    assets: Annotated[
        bool, typer.Option("--assets", help="Also fetch images, styles, scripts and fonts.")
    ] = False,
    cookies: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A cookies.txt from a browser or curl to start with."),
    ] = None,
    follow_unsafe_links: Annotated[
        bool,
        typer.Option(
            "--follow-unsafe-links", help="With credentials, follow links that sign out or delete."
        ),
    ] = False,
    extract: content_flags.Extract = None,
    main_content: content_flags.MainContent = None,
    no_body: content_flags.NoBody = False,
    fields: content_flags.Fields = None,
    each: content_flags.Each = None,
    dedupe: content_flags.Dedupe = None,
    ignore_robots: Annotated[
        bool, typer.Option("--ignore-robots", help="Fetch what robots.txt disallows.")
    ] = False,
    no_trap_defence: Annotated[
        bool, typer.Option("--no-trap-defence", help="Follow links even if they seem endless.")
    ] = False,
    render: Annotated[
        str | None,
        typer.Option(metavar="MODE", help="Run pages' JavaScript: auto, always or off (default)."),
    ] = None,
    wait_for: Annotated[
        str | None,
        typer.Option(metavar="SELECTOR", help="With --render: wait until this CSS matches."),
    ] = None,
    scroll: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, help="With --render: scroll down up to N screens."),
    ] = None,
    screenshot: Annotated[
        bool, typer.Option("--screenshot", help="With --render: add a PNG of each page.")
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit 3 if anything failed or was cut short unasked.")
    ] = False,
    rate: Annotated[
        str | None,
        typer.Option(metavar="SPEC", help="Per domain: 1/1 (default), 5/1,200/60, none."),
    ] = None,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Crawler processes.")] = 1,
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="NAME",
            help="*.jsonl.gz, *.csv, *.parquet, *.warc.gz, *.wacz, FOLDER/ for Markdown files, "
            "or else JSON Lines; default stdout.",
        ),
    ] = None,
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the crawl, so that it can be resumed.")
    ] = None,
    incremental: Annotated[
        bool,
        typer.Option("--incremental", help="With --state: mark what changed since the last pass."),
    ] = False,
    retry: Annotated[
        bool,
        typer.Option("--retry", help="With --state: fetch its failures and 5xx pages again."),
    ] = False,
    spider: SpiderOption = None,
    spider_args: Annotated[
        list[str] | None,
        typer.Option("--arg", "-a", metavar="NAME=VALUE", help="With --spider: its argument."),
    ] = None,
    scrapy_settings: ScrapySettings = None,
    request: Annotated[
        str, typer.Option(metavar="JSON", help="Further fields of the crawl request.")
    ] = "{}",
) -> None:
    """Crawl on this machine, with no set-up, and end when the crawl does."""
    if not urls and not file and not spider and not retry:
        raise UsageError("give a URL to start from, or a file of them with --urls")
    if incremental and not state:
        raise UsageError("--incremental needs --state DIR, to remember the pages in")
    name = OutputName.parse(output)
    spider_file = spider and spider.partition(":")[0]
    refuse_inputs(name.path, {"--urls": file, "--cookies": cookies, "--spider": spider_file})
    settings = load_settings(rate=rate)
    flags = {
        "maxdepth": depth,
        "max_pages": max_pages,
        "spider_args": named_values("-a", spider_args, spider) or None,
        "incremental": incremental or None,
        "sitemaps": sitemaps or None,
        "assets": assets or None,
        "follow_unsafe_links": follow_unsafe_links or None,
        "render": render and render.lower(),
        "wait_for": wait_for,
        "scroll": scroll,
        "screenshot": screenshot or None,
        "obey_robots": False if ignore_robots else None,
        "trap_defence": False if no_trap_defence else None,
        **content_flags.content_options(extract, main_content, no_body, fields, each, dedupe),
    }
    overrides = named_values("-s", scrapy_settings, spider)
    added = AddedOptions(include or (), exclude or (), header or (), cookies)
    source = CrawlRequests(
        urls or [],
        request,
        flags,
        _spider_kind(spider, overrides, retry),
        added,
        to_markdown_files=name.is_folder,
    )
    content_flags.refuse_archive_without_bodies(output, source.keeps_body)
    if retry:
        notes = crawl_to_retry(state, source)
        ids, hosts, seeded = notes.crawl, notes.typed_hosts, iter(list[Record]())
        if urls or file or source.has_options:
            tell("--retry uses the crawl's stored seeds and options, not those of this command.")
    else:
        ids, hosts, seeded = source.crawl, source.typed_hosts, _read_seeds(source, file)
        if state:
            seeded = noting_seeds(state, source, seeded)
    trusted = (*settings.allow_hosts, *hosts)
    settings = settings.model_copy(update={"allow_hosts": trusted})
    if name.is_archive:
        settings = settings.model_copy(update={"redirect_records": True})
    if name.caution:
        tell(name.caution)
    configure_logging(settings, "crawl", quiet=True)
    progress = Progress(live=name.path is not None or not sys.stdout.isatty())

    with ExitStack() as stack:
        directory = state or Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="crawlfleet-"))
        )
        local = LocalCrawl(
            settings,
            directory,
            name,
            Launch(spider, overrides, str(directory), workers, bool(state)) if spider else None,
            keep=state is not None,
            follows_links=source.follows_links,
            renders=source.renders,
        )
        stack.callback(_tell_remark, local.output)
        stack.callback(local.stop)
        try:
            local.start(workers)
            on_retry = _tell_retried if retry else None
            if not run_until_signal(local.run(ids, seeded, progress.show, on_retry)):
                raise typer.Exit(143)
        except (KeyboardInterrupt, CrawlfleetError, typer.Exit) as stop:
            progress.summarise("Stopped")
            if state and progress.totals:
                tell("Run the same command to resume.")
            if spider and isinstance(stop, KeyboardInterrupt):
                tell("The spider is closing; Ctrl-C again ends it at once.")
            raise
    progress.summarise(f"Wrote {name.path}" if local.output.written else "Done")
    if local.was_complete and not retry:
        tell(
            f"The crawl in {state} had already finished. --retry fetches its failures again, "
            "and a new --state folder starts afresh."
        )
    if local.close_reason:
        _tell_closing(local.close_reason, progress.totals.pending if progress.totals else 0, state)
    if source.bad_lines:
        tell(f"{counted(source.bad_lines, 'bad line')} left out; see above")
    incomplete = source.bad_lines or (progress.totals and summarise(progress.totals).is_incomplete)
    if strict and incomplete:
        tell("The crawl is incomplete.")
        raise typer.Exit(INCOMPLETE)
    if not progress.totals or not (progress.totals.crawled or progress.totals.items):
        if spider and progress.totals and not progress.totals.failed:
            raise CrawlfleetError("no page could be fetched, and the spider gave no item")
        raise CrawlfleetError("no page could be fetched; the failure records say why")


def _tell_closing(reason: str, pending: int, state: Path | None) -> None:
    resume = "; run the same command to resume" if state else ""
    left = counted(pending, "request")
    tell(f"The spider closed with the reason {reason!r}, and left {left}{resume}.")
    if pending:
        tell(
            "Scrapy fetches in another order, newest first, so it may have reached other pages by "
            "then. Give those that must come first a higher Request.priority."
        )


def _tell_remark(output: Output) -> None:
    if output.remark:
        tell(output.remark)


def _read_seeds(source: CrawlRequests, file: str | None) -> Iterator[Record]:
    requests = source.read(file, tell)
    # A bad file is reported before anything is started or overwritten.
    first = [next(requests, None) for _ in range(2 if source.typed and file else 1)]
    if not any(first):
        raise CrawlfleetError(f"{file} has no valid seed")
    return chain(filter(None, first), requests)


def _tell_retried(reply: Record) -> None:
    for line in retry_lines(reply, "the crawl"):
        tell(line)


def _spider_kind(spec: str | None, overrides: dict[str, str], retry: bool) -> SpiderKind:
    if not spec:
        return SpiderKind()
    # Only --spider makes this process load Scrapy.
    from crawlfleet.crawler.link.spider import LinkSpider
    from crawlfleet.crawler.scrapy.loading import load_spider, project_settings
    from crawlfleet.crawler.scrapy.logs import start_log_file

    spider = load_spider(spec, scrapy := project_settings(overrides))
    spider.update_settings(scrapy)
    if retry:
        refuse_replacing_feeds(scrapy, spider.name)
    start_log_file(scrapy)
    return SpiderKind(spider.name, issubclass(spider, LinkSpider), takes_arguments=True)
