"""The `probe` command."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from crawlfleet.cli.messages import counted, tell
from crawlfleet.frontier.rules import ADAPTIVE_CEILING, Tuning
from crawlfleet.local.probe import Findings, run_probe
from crawlfleet.local.redis_server import RedisServer
from crawlfleet.utils.config import load_settings
from crawlfleet.utils.errors import UsageError
from crawlfleet.utils.logs import configure_logging
from crawlfleet.utils.rates import format_rate, parse_rate
from crawlfleet.utils.tasks import run_until_signal
from crawlfleet.web.urls import host_of, parse_seed

_SHOW_SECONDS = 5


def probe(
    url: Annotated[str, typer.Argument(help="A light page of the site.")],
    duration: Annotated[
        float, typer.Option(min=1, metavar="SECONDS", help="How long to watch.")
    ] = 1800,
    ceiling: Annotated[
        str, typer.Option(metavar="SPEC", help="The rate never to exceed, or none.")
    ] = format_rate(ADAPTIVE_CEILING),
    concurrency: Annotated[
        int | None, typer.Option(min=1, max=128, help="In flight; by default DOMAIN_CONCURRENCY.")
    ] = None,
) -> None:
    """Find the rate that a site bears, from one request a second up, and print it."""
    if not math.isfinite(duration):
        raise UsageError("--duration must be a number of seconds, such as 600")
    try:
        ceiling = format_rate(parse_rate(ceiling))
    except ValueError as error:
        raise UsageError(f"bad value for --ceiling: {error}") from None
    try:
        findings = Findings(parse_seed(url))
    except ValueError as error:
        raise UsageError(f"bad URL: {error}") from None
    settings = load_settings(domain_concurrency=concurrency)
    configure_logging(settings, "probe", quiet=True)
    shown = -math.inf

    def show(findings: Findings) -> None:
        nonlocal shown
        if findings.tuning and findings.seconds >= shown + _SHOW_SECONDS:
            shown = findings.seconds
            tell(f"{_tally(findings)}; now at {findings.tuning.rate} ({findings.tuning.reason})")

    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="crawlfleet-")))
        redis = RedisServer(directory / "redis")
        stack.callback(redis.stop)
        redis.start()
        trusted = (*settings.allow_hosts, host_of(findings.url))
        own = {"redis_url": redis.url, "rate": ceiling, "allow_hosts": trusted}
        settings = settings.model_copy(update=own)
        stack.callback(_report, findings)
        if not run_until_signal(run_probe(settings, directory, findings, duration, show)):
            raise typer.Exit(143)


def _report(findings: Findings) -> None:
    if tuning := findings.tuning:
        tell(f"{findings.url}: {_tally(findings)}")
        for warning in _warnings(findings, tuning):
            tell(f"Warning: {warning}")
        if tuning.window_seconds:
            tell(f"The site limits requests over about {tuning.window_seconds:.0f} s.")
        tell("The rate to set, as RATE or in a domain-update:")
        print(tuning.safe)


def _tally(findings: Findings) -> str:
    requests = counted(findings.served + findings.refused, "request")
    return f"{requests} in {findings.seconds:.0f} s, {findings.refused:,} refused or failed"


def _warnings(findings: Findings, tuning: Tuning) -> Iterator[str]:
    if findings.cdn:
        yield (
            f"{findings.cdn} is in front of the site. This URL may come from its cache, so other "
            "pages may bear far less."
        )
    if findings.banned or tuning.blocked:
        yield (
            f"at the end, {findings.problem}. The limit that was met is not measured yet: "
            "set less than the rate below, or probe again later with a lower --ceiling."
        )
    elif tuning.reason == "crawl_delay":
        yield "robots.txt sets a Crawl-delay, so nothing faster was tried."
    elif not tuning.cut:
        yield (
            "no limit was met, so the site may bear more. Raise --duration, --ceiling or "
            "--concurrency to find out."
        )
    yield (
        f"a window longer than the {findings.seconds:.0f} s watched, such as an hourly or daily "
        "quota, would not have shown."
    )
