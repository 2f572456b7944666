"""The script `conda.py PREFIX SPEC...`, which installs conda-forge's packages into PREFIX."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

import rattler


async def install(prefix: Path, specs: list[str]) -> None:
    scratch = prefix / "scratch"
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=scratch / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records,
        prefix,
        cache_dir=scratch / "packages",
        execute_link_scripts=False,
        show_progress=False,
    )
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]), sys.argv[2:]))
    # The work is done; rattler's native threads must not race the interpreter's shutdown.
    os._exit(0)
