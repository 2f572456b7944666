"""Loads a user's class or function by name."""

import importlib
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType

from crawlfleet.utils.errors import UsageError


def load_object(spec: str, what: str) -> object:
    """`module.name`, `module:name` or `FILE.py:name`; a bare `FILE.py` gives the module.

    `what` names the flag or setting in an error. Modules may also be in the current directory.
    """
    if spec.endswith(".py"):
        place, name = spec, ""
    else:
        place, _, name = spec.rpartition(":" if ":" in spec else ".")
    if not place:
        raise UsageError(f"{what}: write {spec!r} as module.name or FILE.py:name")
    if place.endswith(".py") and not os.path.isfile(place):
        raise UsageError(f"{what}: there is no file {place}")
    try:
        module = _load_file(Path(place)) if place.endswith(".py") else _load_module(place)
    except Exception as error:
        raise UsageError(f"{what}: cannot load {place}: {type(error).__name__}: {error}") from None
    if name and not hasattr(module, name):
        raise UsageError(f"{what}: {place} has nothing named {name}")
    return getattr(module, name) if name else module


def _load_module(name: str) -> ModuleType:
    _search(Path.cwd())
    return importlib.import_module(name)


def _load_file(path: Path) -> ModuleType:
    path = path.resolve()
    _search(Path.cwd())
    _search(path.parent)
    # A name of our own, so that a user's `http.py` or `json.py` hides nothing.
    name = f"crawlfleet_user_{path.stem}"
    if getattr(sys.modules.get(name), "__file__", None) != str(path):
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _search(directory: Path) -> None:
    if str(directory) not in sys.path:
        sys.path.append(str(directory))
