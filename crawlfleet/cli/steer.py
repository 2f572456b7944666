"""`crawlfleet info`, `stop`, `pause`, `resume` and `retry`: the action requests, for people."""

import json
from collections.abc import Callable
from typing import Annotated

import typer

from crawlfleet.cli.messages import counted, retry_lines, summary_lines
from crawlfleet.cli.options import KafkaHosts
from crawlfleet.cli.tables import open_console, plain, table
from crawlfleet.client.client import Client
from crawlfleet.frontier.options import LINK_SPIDER
from crawlfleet.utils.errors import CrawlfleetError, UsageError
from crawlfleet.utils.jsonio import Record

DOMAIN_ROWS = 20

Appid = Annotated[str, typer.Option(help="The app that the crawl belongs to.")]
Crawlid = Annotated[str | None, typer.Option(help="The crawl; `crawlfleet status` lists them.")]
Spiderid = Annotated[str, typer.Option(help="The crawl's spider.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the reply as one line of JSON.")]
Timeout = Annotated[float, typer.Option(min=0, metavar="S", help="Fail if no reply comes.")]


def _command(action: str, summary: str, show: Callable[[Record], None]) -> Callable[..., None]:
    def command(
        appid: Appid,
        crawlid: Crawlid = None,
        spiderid: Spiderid = LINK_SPIDER,
        as_json: AsJson = False,
        timeout: Timeout = 15,
        kafka_hosts: KafkaHosts = None,
    ) -> None:
        if not crawlid and action != "info":
            raise UsageError(f"--crawlid is required to {action} a crawl")
        request: Record = {
            "action": action,
            "appid": appid,
            "spiderid": spiderid,
            "crawlid": crawlid,
        }
        if action in ("pause", "resume"):
            request["must_exist"] = True
        with Client(kafka_hosts=kafka_hosts) as client:
            reply = client.ask(request, timeout)
        if as_json:
            print(json.dumps(reply))
        if reply.get("state") == "unknown":
            raise CrawlfleetError(_explain_unknown(action, reply))
        if not as_json:
            show(reply)

    command.__doc__ = summary
    return command


def _explain_unknown(action: str, reply: Record) -> str:
    message = (
        f"the crawl {reply['crawlid']!r} of {reply['appid']!r} is unknown: check the ids against "
        "`crawlfleet status`, --spiderid too; or it ended more than RETENTION_SECONDS ago"
    )
    if action != "stop":
        return message
    return f"{message}. In case its seeds are still on their way, their links will not be followed"


def _say(text: str) -> None:
    open_console().print(plain(text), soft_wrap=True)


def _show_info(reply: Record) -> None:
    if "crawlids" in reply:
        _show_app(reply)
    else:
        _show_crawl(reply)


def _show_app(reply: Record) -> None:
    _say(
        f"{reply['appid']} has {counted(reply['total_crawlids'], 'open crawl')}, with "
        f"{reply['total_pending']:,} waiting on {counted(reply['total_domains'], 'domain')}"
    )
    crawls = reply["crawlids"].items()
    if rows := [(name, c["state"], c["total"], c["distinct_domains"]) for name, c in crawls]:
        open_console().print("", table(("Crawl", "State", "Waiting", "Domains"), rows))


def _show_crawl(reply: Record) -> None:
    _say(
        f"{_name(reply)} is {reply['state']}: {counted(reply['total_crawled'], 'page')}, "
        f"{reply['total_failed']:,} failed, {reply['total_in_flight']:,} in flight, "
        f"{reply['total_pending'] + reply['total_spilled']:,} waiting on "
        f"{counted(reply['total_domains'], 'domain')}"
    )
    for line in summary_lines(reply):
        _say(line)
    domains = [(n, d["total"], d["rate"], d["rate_reason"]) for n, d in reply["domains"].items()]
    samples = reply["skipped_samples"]
    skips = [(why, n, (samples.get(why) or [""])[0]) for why, n in reply["skipped"].items()]
    for headings, rows in (
        (("Largest domains", "Waiting", "Rate", "Set by"), domains[:DOMAIN_ROWS]),
        (("Skipped for", "Links", "Such as"), skips),
    ):
        if rows:
            open_console().print("", table(headings, rows))


def _show_stop(reply: Record) -> None:
    dropped = counted(reply["total_purged"], "waiting request")
    _say(f"Stopped {_name(reply)}; dropped {dropped}")


def _show_pause(reply: Record) -> None:
    if state := reply.get("state"):
        _say(f"Nothing to {reply['action']}: {_name(reply)} is {state}")
    else:
        _say(f"{reply['action'].title()}d {_name(reply)}")


def _show_retry(reply: Record) -> None:
    for line in retry_lines(reply, _name(reply)):
        _say(line)


def _name(reply: Record) -> str:
    return f"{reply['crawlid']} of {reply['appid']}"


info = _command("info", "Show a crawl's progress, or list an app's open crawls.", _show_info)
stop = _command("stop", "End a crawl, and drop what it has waiting.", _show_stop)
pause = _command("pause", "Hold a crawl's requests until it is resumed.", _show_pause)
resume = _command("resume", "Go on with a paused crawl.", _show_pause)
retry = _command("retry", "Fetch a crawl's failures and 5xx pages again.", _show_retry)
