"""Which names that end like a file's are often those of pages all the same."""

from urllib.parse import unquote

from crawlfleet.web.urls import path_of

# Software and companies are named like these: Node.js, Three.py, Perplexity.ai, Water.css.
_ENDINGS_OF_NAMES = frozenset(("js", "py", "rb", "sh", "css", "ai", "ps", "au", "qt", "bat", "rss"))


def often_names_a_page(url: str) -> bool:
    """True for `/wiki/Node.js`, `/wiki/File:Map.png` and `/.zip`, and not for `/img/map.png`."""
    name = unquote(path_of(url).rpartition("/")[2]).lower()
    return ":" in name or name.startswith(".") or name.rpartition(".")[2] in _ENDINGS_OF_NAMES
