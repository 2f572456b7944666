"""The flags of `crawl` that say what is made of each page."""

from typing import Annotated

import typer

from crawlfleet.utils.errors import UsageError
from crawlfleet.utils.jsonio import Record

Extract = Annotated[
    list[str] | None,
    typer.Option(metavar="LIST", help="Add any of markdown, text and metadata, with commas."),
]
MainContent = Annotated[
    str | None,
    typer.Option(metavar="CSS", help="Where the content is; false is the whole page."),
]
NoBody = Annotated[bool, typer.Option("--no-body", help="Leave the body out of each record.")]
Fields = Annotated[
    list[str] | None,
    typer.Option("--field", metavar="NAME=SELECTOR", help="CSS or XPath. May be repeated."),
]
Each = Annotated[
    str | None, typer.Option(metavar="SELECTOR", help="Read the fields within each match.")
]
Dedupe = Annotated[
    str | None,
    typer.Option(metavar="MODE", help="exact or near: leave out copies, by main content."),
]


def content_options(
    extract: list[str] | None,
    main_content: str | None,
    no_body: bool,
    fields: list[str] | None,
    each: str | None,
    dedupe: str | None,
) -> Record:
    """The request's fields, with None for a flag that was not given. Raises UsageError."""
    formats = [name for text in extract or () for name in text.lower().replace(",", " ").split()]
    if extract and not formats:
        raise UsageError("--extract needs any of markdown, text and metadata")
    switch = {"true": True, "false": False}.get((main_content or "").lower())
    return {
        "extract": list(dict.fromkeys(formats)) or None,
        "main_content": main_content if switch is None else switch,
        "keep_body": False if no_body else None,
        "fields": _named_selectors(fields or []) or None,
        "each": each,
        "dedupe": dedupe and dedupe.lower(),
    }


def refuse_archive_without_bodies(output: str | None, keep_body: bool) -> None:
    if not keep_body and output and output.lower().endswith((".warc.gz", ".wacz")):
        raise UsageError("an archive needs the pages' bodies; drop --no-body (keep_body)")


def _named_selectors(texts: list[str]) -> dict[str, str]:
    selectors: dict[str, str] = {}
    for text in texts:
        name, equals, selector = (part.strip() for part in text.partition("="))
        # In `a[rel=next]`, the sign belongs to a selector that has no name.
        if not name or not equals or "[" in name.removesuffix("[]"):
            raise UsageError(f"bad --field {text[:80]!r}: write it as NAME=SELECTOR")
        if name in selectors:
            raise UsageError(f"--field {name} is given twice; rename one")
        selectors[name] = selector
    return selectors
