"""`crawlfleet rest`: the REST service and its dashboard."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from crawlfleet.utils.config import load_settings
from crawlfleet.utils.errors import UsageError
from crawlfleet.utils.logs import configure_logging
from crawlfleet.utils.tasks import run_until_signal


def rest(
    rest_host: Annotated[str | None, typer.Option(help="Instead of REST_HOST.")] = None,
    rest_port: Annotated[int | None, typer.Option(help="Instead of REST_PORT.")] = None,
    token_file: Annotated[
        Path | None,
        typer.Option(help="Holds the token unless REST_TOKEN is set; made if it is missing."),
    ] = None,
) -> None:
    """Serve the REST routes, the dashboard and the metrics."""
    # FastAPI is slow to import, and `--help` loads every command.
    from crawlfleet.rest.service import run_rest

    settings = load_settings(rest_host=rest_host, rest_port=rest_port)
    configure_logging(settings, "rest")
    if token_file and not settings.rest_token:
        settings = settings.model_copy(update={"rest_token": _token_in(token_file)})
    run_until_signal(run_rest(settings))


def _token_in(path: Path) -> str:
    try:
        with suppress(FileExistsError):
            private = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            with open(private, "w") as file:
                print(secrets.token_urlsafe(24), file=file)
        token = path.read_text().strip()
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot keep the token in {path}: {error}") from None
    if not token:
        raise UsageError(f"{path} is empty; write a token in it, or delete it to have one made")
    return token
