"""What the machine or container has to give: memory, bandwidth and open files."""

import contextlib
import functools
import os
import re
import resource
from pathlib import Path

import psutil

from crawlfleet.utils.errors import UsageError

_SCALES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}
_this_process = functools.cache(psutil.Process)


def memory_bytes(root: Path = Path("/")) -> int:
    """The machine's memory, or the lowest limit of this process's cgroups (v1 or v2) if less."""
    limits = [psutil.virtual_memory().total]
    for file in _limit_files(root):
        # Most of the files do not exist, and "max" means no limit.
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(file.read_text()))
    return min(limits)


def resident_bytes() -> int:
    """The memory that this process uses; its peak, while it can open no file to find that out."""
    try:
        return _this_process(os.getpid()).memory_info().rss
    except OSError:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def bytes_per_second(bandwidth: str) -> float | None:
    """The value of BANDWIDTH; None for no limit. Raises UsageError."""
    match = re.fullmatch(r"([\d.]+) ?([kmg]?)(%|b/s|bit/s)", bandwidth.lower())
    if match is None:
        return None
    number, scale, unit = float(match[1]), _SCALES[match[2]], match[3]
    if not number:
        raise UsageError("BANDWIDTH must be above 0; write none for no limit")
    if unit != "%":
        return number * scale / (8 if unit == "bit/s" else 1)
    cards = [card for card in psutil.net_if_stats().values() if "loopback" not in card.flags]
    megabits = max((card.speed for card in cards if card.isup), default=0)
    if megabits <= 0:
        raise UsageError(
            f"BANDWIDTH is {bandwidth}, but no network interface here reports its speed; "
            "give a rate instead, such as 80Mbit/s"
        )
    return megabits * 1e6 / 8 * number / 100


def raise_open_files(wanted: int) -> int:
    """Raise the soft limit to `wanted`, or as near as is allowed. Returns how many may be open."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted
    limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
    except (ValueError, OSError):
        return soft
    return limit


def _limit_files(root: Path) -> list[Path]:
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return []
    files = []
    for line in lines:
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        # A container sees its own group as the top one, whatever its name is outside.
        for folder in (group, *group.parents):
            if not controllers:
                files.append(root / "sys/fs/cgroup" / folder / "memory.max")
            elif "memory" in controllers.split(","):
                files.append(root / "sys/fs/cgroup/memory" / folder / "memory.limit_in_bytes")
    return files
