"""The `--spider` flag, which `crawl` and `crawler` share."""

from typing import Annotated

import typer

SpiderOption = Annotated[
    str | None,
    typer.Option(metavar="module.Class|FILE.py", help="Your own Scrapy spider, in place of link."),
]
