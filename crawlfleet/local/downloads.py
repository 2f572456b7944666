"""Finds programs on PATH, and installs missing ones into the user's cache."""

import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import platformdirs

from crawlfleet.local.child import Child
from crawlfleet.utils.errors import CrawlfleetError


def on_path(name: str, version_flag: str, minimum: int) -> Path | None:
    """The program, if it is on PATH, runs, and reports at least that major version."""
    path = shutil.which(name)
    if not path:
        return None
    try:
        result = subprocess.run(
            [path, version_flag], capture_output=True, text=True, errors="replace", timeout=60
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    version = re.search(r'(?:\bv=|version "|Maven )(\d+)', result.stdout + result.stderr)
    return Path(path).absolute() if version and int(version[1]) >= minimum else None


def cached(name: str, what: str, remedy: str, fill: Callable[[Path], None]) -> Path:
    """The cache's folder `name`, which `fill` fills the first time.

    One process fills it while the others wait. It counts only once `fill` has returned, so an
    interrupted download starts afresh. `what` and `remedy` are for the user to read.
    """
    root = platformdirs.user_cache_path("crawlfleet")
    folder = root / name
    # A marker, not a rename: conda packages have the folder's path written into them.
    marker = folder / ".complete"
    if marker.exists():
        return folder
    # Slow to import, and needed only for the first download.
    import filelock

    try:
        root.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(root / f"{name}.lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            print(f"Waiting for another process to download {what}", file=sys.stderr)
            lock.acquire()
        try:
            if not marker.exists():
                print(f"Downloading {what} into {folder} (once)", file=sys.stderr)
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                marker.touch()
        finally:
            lock.release()
    except (OSError, CrawlfleetError) as error:
        raise CrawlfleetError(f"cannot download {what}: {error}. Try again, or {remedy}") from None
    return folder


def conda_prefix(name: str, specs: Sequence[str], remedy: str) -> Path:
    """A folder in which conda-forge's packages `specs` are installed; programs are in `bin`."""

    def fill(folder: Path) -> None:
        # In a process of its own, the installer can be interrupted and leaves no threads behind.
        command = [sys.executable, "-P", str(Path(__file__).with_name("conda.py")), str(folder)]
        Child("the installer", [*command, *specs], log=folder / "download.log").run()

    return cached(name, f"{' and '.join(specs)} from conda-forge", remedy, fill)
