"""The flags that several commands share."""

from typing import Annotated

import typer

from crawlfleet.utils.errors import UsageError

SpiderOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|module.Class|FILE.py", help="Your own Scrapy spider, in place of link."
    ),
]
KafkaHosts = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="The brokers, instead of KAFKA_HOSTS.")
]
ScrapySettings = Annotated[
    list[str] | None,
    typer.Option("--set", "-s", metavar="NAME=VALUE", help="With --spider: a Scrapy setting."),
]


def named_values(flag: str, texts: list[str] | None, spider: str | None) -> dict[str, str]:
    """The values of `-a` or `-s`. An error quotes none, since they may be passwords."""
    if texts and not spider:
        raise UsageError(f"{flag} is for a Scrapy spider; name one with --spider")
    values = {}
    for number, text in enumerate(texts or (), 1):
        name, equals, value = text.partition("=")
        if not name or not equals:
            raise UsageError(f"bad {flag} (number {number}): write it as NAME=VALUE")
        values[name] = value
    return values
