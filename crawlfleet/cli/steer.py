"""`crawlfleet info`, `stop`, `pause` and `resume`: the action requests, for people."""

import json
from collections.abc import Callable
from typing import Annotated

import typer

from crawlfleet.cli.messages import counted, summary_lines
from crawlfleet.cli.options import KafkaHosts
from crawlfleet.cli.tables import open_console, plain, table
from crawlfleet.client.client import Client
from crawlfleet.frontier.options import LINK_SPIDER
from crawlfleet.utils.errors import UsageError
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
        request = {"action": action, "appid": appid, "spiderid": spiderid, "crawlid": crawlid}
        with Client(kafka_hosts=kafka_hosts) as client:
            reply = client.ask(request, timeout)
        if as_json:
            print(json.dumps(reply))
        else:
            show(reply)

    command.__doc__ = summary
    return command


def _say(text: str) -> None:
    open_console().print(plain(text), soft_wrap=True)


def _show_info(reply: Record) -> None:
    if "crawlids" in reply:
        _show_app(reply)
    elif reply["state"] == "unknown":
        _say(f"{_name(reply)} is unknown: check --appid and --spiderid, or it ended long ago")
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
    hint = "" if reply["total_purged"] else "; if that is unexpected, see the ids in `status`"
    _say(f"Stopped {_name(reply)}; dropped {dropped}{hint}")


def _name(reply: Record) -> str:
    return f"{reply['crawlid']} of {reply['appid']}"


info = _command("info", "Show a crawl's progress, or list an app's open crawls.", _show_info)
stop = _command("stop", "End a crawl, and drop what it has waiting.", _show_stop)
pause = _command(
    "pause", "Hold a crawl's requests until it is resumed.", lambda r: _say(f"Paused {_name(r)}")
)
resume = _command("resume", "Go on with a paused crawl.", lambda r: _say(f"Resumed {_name(r)}"))
