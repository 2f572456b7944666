"""The flags that several commands share."""

from typing import Annotated

import typer

SpiderOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|module.Class|FILE.py", help="Your own Scrapy spider, in place of link."
    ),
]
KafkaHosts = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="The brokers, instead of KAFKA_HOSTS.")
]
