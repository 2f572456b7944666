"""Reads seeds from plain lists and from CSV or TSV tables."""

import logging
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice

from crawlfleet.seeds.columns import (
    ADDRESS,
    DELIMITERS,
    IP_LIKE,
    PAST_HOST,
    Columns,
    guess_columns,
    kind,
    named_columns,
    split,
)
from crawlfleet.seeds.entries import (
    COMMENT_MARKS,
    BadLine,
    Seed,
    is_ip_name,
    make_seed,
    seed_name_rank,
)
from crawlfleet.web.urls import shown

logger = logging.getLogger(__name__)

SAMPLE_ROWS = 200
PREAMBLE_ROWS = 12
CELL_LINES = 100

Row = tuple[int, str]

_PADDING = " \n\r\x0b\x0c\x1a\xa0\ufeff\u200b\u3000"
_BLANK = _PADDING + DELIMITERS + '"'
_SEPARATOR = re.compile(r'[\s,;|"]')
_OPEN_CELL = re.compile(r'(?:^|[\t;,|]) *"(?:[^"]|""|(?!))*+$')
_CLOSED_CELL = re.compile(r'(?:[^"]|""|(?!))*+"(?:[\t;,|]|$)')
_COMMENT = re.compile(r"\s+#(?:\s.*)?$")
# No comment: a rank, the header of a column of ranks, or a spreadsheet's `#N/A` or `#REF!`.
_HASH_CELL = re.compile(r'"?#(?:\d*|N/A|[A-Z/0]+[!?])"? *[\t;,|]')
_RANK = re.compile(r"\d+[.)]?|[-*•]")


def read_table(lines: Iterator[Row]) -> Iterator[Seed | BadLine]:
    rows = _rows(lines)
    sample = list(islice(rows, SAMPLE_ROWS))
    start, header = _find_start(sample)
    for number, text in sample[:start]:
        if text == header or text.lower().startswith("sep="):
            continue
        if _has_seed(text) or ("://" in text and " " not in text):
            yield BadLine(number, f"{shown(text)} is above the list; move it down, or remove it")
        else:
            logger.warning("line %d is taken for a title, and not crawled: %s", number, shown(text))
    texts = [text for _, text in sample[start:]]
    columns = (named_columns(header, texts) if header else None) or guess_columns(texts)
    if header and columns and columns.named and columns.ip is not None:
        name = split(header, columns.delimiter)[columns.ip]
        if not is_ip_name(name):
            logger.warning("the column %r is taken for the hosts' IP addresses", name)
    if columns is None and len(texts) > 1 and all("," in t or ";" in t for t in texts):
        logger.warning("commas and semicolons are read as part of the URLs; if not, add a header")
    for number, text in chain(sample[start:], rows):
        # Files that were joined repeat their header.
        if text != header:
            yield _read_cells(number, text, columns) if columns else read_row(number, text)


def has_named_columns(head: str) -> bool:
    """Whether a file that starts so is a table, with a header that names the seeds' column."""
    sample = list(islice(_rows(enumerate(head.split("\n"))), SAMPLE_ROWS))
    start, header = _find_start(sample)
    return header is not None and named_columns(header, [t for _, t in sample[start:]]) is not None


def read_row(number: int, text: str) -> Seed | BadLine:
    """Read one row by itself, for a file whose rows share no columns."""
    if not _SEPARATOR.search(text):
        return make_seed(number, text)
    text = _COMMENT.sub("", text).strip()
    if columns := guess_columns([text]):
        if '"' not in text and _may_run_on(split(text, columns.delimiter), columns):
            return _unquoted(number, columns)
        return _read_cells(number, text, columns)
    if text.startswith('"'):
        return make_seed(number, split(text, ",")[0].replace("\\/", "/"))
    words = text.split()
    if len(words) > 1 and _RANK.fullmatch(words[0]):
        del words[0]
    if len(words) == 2 and kind(words[0]) == ADDRESS and kind(words[1]) > ADDRESS:
        words.reverse()
    if len(words) == 1 or (len(words) == 2 and IP_LIKE.fullmatch(words[1])):
        return make_seed(number, *words)
    return BadLine(number, f"{shown(text)} is not one URL; write a space in a URL as %20")


def _read_cells(number: int, text: str, columns: Columns) -> Seed | BadLine:
    delimiter, width, url, ip, named, _ = columns
    cells = split(text, delimiter)
    while len(cells) > width and not cells[-1]:
        cells.pop()
    if len(cells) < width and (len(cells) == 1 or not named or len(cells) <= url):
        seed = read_row(number, text)
        return _with_attrs(seed, [], columns) if columns.attrs and isinstance(seed, Seed) else seed
    if (extra := len(cells) - width) > 0:
        if not (url < len(cells) and PAST_HOST.match(cells[url]) and delimiter != "\t"):
            if not named:
                return read_row(number, text)
        elif url == width - 1 or (ip == url + 1 and IP_LIKE.fullmatch(cells[ip + extra])):
            cells[url : url + extra + 1] = [delimiter.join(cells[url : url + extra + 1])]
        elif _may_run_on(cells, columns):
            return _unquoted(number, columns)
    address = cells[ip] if ip is not None and ip < len(cells) else ""
    if not named:
        others = [cell for i, cell in enumerate(cells) if i not in (url, ip) and not cell.isdigit()]
        if (own := kind(cells[url])) and any(kind(c) >= own for c in others):
            return BadLine(number, "several URLs; put one on a line, or head their column `url`")
        # An address column may be empty in all the rows that were sampled.
        address = address or next(filter(IP_LIKE.fullmatch, others), "")
    if " #" in text:
        seed = make_seed(number, _COMMENT.sub("", cells[url]), _COMMENT.sub("", address))
    else:
        seed = make_seed(number, cells[url], address)
    return _with_attrs(seed, cells, columns) if columns.attrs and isinstance(seed, Seed) else seed


def _with_attrs(seed: Seed, cells: list[str], columns: Columns) -> Seed:
    if len(cells) > columns.width:
        message = "line %d has more cells than the header, so it gets no attrs; put text in quotes"
        logger.warning(message, seed.line)
        return seed
    attrs = {name: cells[index] if index < len(cells) else "" for index, name in columns.attrs}
    return seed._replace(attrs=attrs)


def _may_run_on(cells: list[str], columns: Columns) -> bool:
    """Whether the cell after the URL may be the rest of its path or query."""
    url, after, *_ = (*cells[columns.url :], "")
    ends_it = not after or " " in after or IP_LIKE.fullmatch(after) or columns.delimiter == "\t"
    return not ends_it and PAST_HOST.match(url) is not None


def _unquoted(number: int, columns: Columns) -> BadLine:
    return BadLine(number, f"{columns.delimiter!r} may be part of the URL; put the URL in quotes")


def _rows(lines: Iterator[Row]) -> Iterator[Row]:
    """The rows that are not blank or comments; a quoted cell may span lines."""
    ahead: deque[Row] = deque()
    while row := (ahead.popleft() if ahead else next(lines, None)):
        number, text = row[0], row[1].strip(_PADDING)
        content = text.lstrip(_BLANK)
        if not content or (
            text.lstrip('\t"').startswith(COMMENT_MARKS) and not _HASH_CELL.match(text)
        ):
            continue
        while '"' in text and text.count('"') % 2 and _OPEN_CELL.search(text):
            ahead.extend(islice(lines, CELL_LINES - len(ahead)))
            end = next(
                (i for i, (_, line) in enumerate(ahead) if '"' in line.replace('""', "")), -1
            )
            if end < 0 or not _CLOSED_CELL.match(ahead[end][1].rstrip(_PADDING)):
                break
            text += "".join("\n" + ahead.popleft()[1].rstrip(_PADDING) for _ in range(end + 1))
        yield number, text


def _find_start(sample: list[Row]) -> tuple[int, str | None]:
    """The index of the first row of data, and the header, if there is one above it."""
    texts = [text for _, text in sample[:PREAMBLE_ROWS]]
    seeded = [_has_seed(text) for text in texts]
    first = seeded.index(True) if any(seeded) else len(texts)
    headers = [i for i, text in enumerate(texts) if not seeded[i] and _is_header(text)]
    above = [i for i in headers if i < first]
    # A title such as `seeds.csv` looks like a seed; it is a title only if a plain header follows.
    below = [i for i in headers if first < i <= first + 2 and _is_header(texts[i], plainly=True)]
    plain = [i for i in above if _is_header(texts[i], plainly=True) or _cells(texts[i])[1:]]
    if candidates := plain or below[:1] or above:
        return candidates[-1] + 1, texts[candidates[-1]]
    if not any(seeded):
        return 0, None
    return next((i for i in range(first) if _looks_mistyped(texts[i])), first), None


def _has_seed(text: str) -> bool:
    if _names_url(text):
        return False
    return isinstance(read_row(0, text), Seed) or guess_columns([text]) is not None


def _looks_mistyped(text: str) -> bool:
    return bool(re.match(r"\S*(?:://|\w\.+\w)", text))


def _is_header(text: str, plainly: bool = False) -> bool:
    """Whether a cell names the seeds or their addresses; `plainly`, with no other word."""
    if _names_url(text):
        return True
    return not _looks_mistyped(text) and any(
        seed_name_rank(cell, exactly=plainly) is not None or is_ip_name(cell)
        for cell in _cells(text)
    )


def _names_url(text: str) -> bool:
    """A row with the cell `url` is a header, even if a name like `price.usd` could be a host."""
    return "://" not in text and any(cell.strip(' "').lower() == "url" for cell in _cells(text))


def _cells(text: str) -> list[str]:
    return re.split(f"[{DELIMITERS}]", text.strip(DELIMITERS))
