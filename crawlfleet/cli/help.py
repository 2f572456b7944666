"""What `--help` and `--version` print."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

_PLACEHOLDERS = {"<int": "N", "<float": "N", "<path": "PATH", "<str": "TEXT", "<list": "TEXT"}


def _print_version(wanted: bool) -> None:
    if wanted:
        # Imported here, since it would slow the start of every command.
        from importlib.metadata import version

        print(f"crawlfleet {version('crawlfleet')}")
        raise typer.Exit


def global_options(
    version: Annotated[
        bool,
        typer.Option("--version", is_eager=True, callback=_print_version, help="Show the version."),
    ] = False,
) -> None:
    """A distributed crawl cluster on Kafka, Redis and Scrapy."""


class PlainHelpGroup(TyperGroup):
    """The top command. In all the help below it, words such as `N` replace Python's types.

    Typer has no setting for this, and `--help` itself is listed as `<bool>`.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _hide_types(self, ctx)
        return super().parse_args(ctx, args)


def _hide_types(command: Any, context: Any) -> None:
    for parameter in command.get_params(context):
        # Older releases of Typer have no such method, and show no Python types.
        if hasattr(parameter, "display_type_rich"):
            text = _placeholder(parameter, parameter.display_type_rich(context) or "")
            parameter.display_type_rich = lambda ctx, text=text: text
            parameter._get_number_range_help_str = lambda: None
    for subcommand in getattr(command, "commands", {}).values():
        _hide_types(subcommand, context)


def _placeholder(parameter: Any, typers_text: str) -> str:
    if not typers_text.startswith("<"):
        return typers_text
    if "|" in typers_text:
        return typers_text.strip("<>")
    if parameter.param_type_name == "argument":
        return ""
    return next((word for kind, word in _PLACEHOLDERS.items() if typers_text.startswith(kind)), "")
