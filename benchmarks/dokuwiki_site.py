"""A real DokuWiki on loopback: Debian's package under PHP's own server, with generated pages."""

import hashlib
import json
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.processes import wait_for
from tests.support.servers import debian_package, free_port
from tests.support.sites import prose

PACKAGES = ("dokuwiki", "php-phpseclib", "libphp-simplepie", "php-geshi")
USER, PASSWORD = "reader", "correct horse"
_NAMESPACES = ("guide", "reference", "team", "notes:archive")
PUBLIC = ["start", *(f"{_NAMESPACES[n % 4]}:{prose(n, 2).replace(' ', '_')}" for n in range(99))]
PRIVATE = ["private:start", *(f"private:{prose(-n, 2).replace(' ', '_')}" for n in range(1, 10))]

# PHP with no way to open a connection or send mail.
_PHP = [
    *("php", "-d", "allow_url_fopen=0"),
    *("-d", "disable_functions=fsockopen,pfsockopen,stream_socket_client,curl_exec,mail"),
]
# The places that Debian's build has written into its code.
_SYSTEM_PATH = re.compile(rb"""(?<=['"])(?=/etc/dokuwiki|/var/lib/dokuwiki|/usr/share/php)""")
_SETTINGS = """<?php
$conf['title'] = 'Test wiki';
$conf['useacl'] = 1;
$conf['superuser'] = '@admin';
$conf['subscribers'] = 1;
// Nothing may call out, and the licence's badge would link to another site.
$conf['updatecheck'] = 0;
$conf['dnslookups'] = 0;
$conf['sitemap'] = 0;
$conf['license'] = '';
$plugins['popularity'] = 0;
$plugins['extension'] = 0;
"""
_ACL = "*\t@ALL\t1\n*\t@user\t16\nprivate:*\t@ALL\t0\nprivate:*\t@user\t16\n"
# It logs what DokuWiki made of each request, and leaves the answer to the server.
_ROUTER = """<?php
register_shutdown_function(function () {
    global $ID, $ACT, $REV;
    $entry = [
        'target' => $_SERVER['REQUEST_URI'],
        'status' => http_response_code() ?: 200,
        'asked' => is_string($_REQUEST['do'] ?? null) ? $_REQUEST['do'] : '',
        'shown' => $ACT === 'show' && !$REV ? $ID : '',
    ];
    file_put_contents(__DIR__ . '/access.jsonl', json_encode($entry) . PHP_EOL, FILE_APPEND);
});
return false;
"""


@dataclass(frozen=True)
class Fetch:
    """One request, as the wiki saw it."""

    target: str
    status: int
    asked: str
    """The action in its `do` parameter."""
    shown: str
    """The page whose current text was the answer, if any was."""


@dataclass(frozen=True)
class Wiki:
    """A running wiki, and the folder that holds all its files."""

    root: Path
    url: str

    def log(self) -> list[Fetch]:
        lines = (self.root / "access.jsonl").read_text().splitlines()
        return [Fetch(**json.loads(line)) for line in lines]

    def contents(self) -> dict[str, str]:
        """A digest of each file that a visitor could change, apart from caches and indexes."""
        data = self.root / "var/lib/dokuwiki/data"
        folders = ("pages", "attic", "media", "media_attic", "media_meta", "locks")
        files = [file for folder in folders for file in (data / folder).rglob("*")]
        files += [file for kind in ("changes", "mlist") for file in data.rglob(f"*.{kind}")]
        files += [*data.rglob("*.draft"), *(self.root / "etc/dokuwiki").iterdir()]
        return {
            str(file.relative_to(self.root)): hashlib.sha256(file.read_bytes()).hexdigest()
            for file in files
            if file.is_file()
        }


@contextmanager
def running_wiki() -> Iterator[Wiki]:
    if not shutil.which("php"):
        sys.exit("DokuWiki needs PHP: install php-cli, php-xml and php-mbstring")
    with tempfile.TemporaryDirectory(prefix="dokuwiki-") as folder:
        root, port = Path(folder), free_port()
        _install(root)
        _write_pages(root / "var/lib/dokuwiki/data")
        _index(root)
        command = [*_PHP, "-d", "opcache.enable_cli=1", "-d", f"session.save_path={root}"]
        command += ["-S", f"127.0.0.1:{port}", "-t", "usr/share/dokuwiki", "router.php"]
        server = subprocess.Popen(
            command, cwd=root, stderr=subprocess.DEVNULL, start_new_session=True
        )
        try:
            wait_for(lambda: _is_listening(port))
            yield Wiki(root, f"http://127.0.0.1:{port}/")
        finally:
            os.killpg(server.pid, signal.SIGTERM)
            server.wait()


def _install(root: Path) -> None:
    """Copy the packages under `root`, and point their links and their code there."""
    links = {}
    for package in map(debian_package, PACKAGES):
        for file in package.rglob("*"):
            copy = root / file.relative_to(package)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if file.is_symlink():
                links[copy] = os.readlink(file)
            elif file.is_dir():
                copy.mkdir(exist_ok=True)
            elif file.suffix == ".php":
                copy.write_bytes(_SYSTEM_PATH.sub(bytes(root), file.read_bytes()))
            else:
                shutil.copyfile(file, copy)
    for link, target in links.items():
        if not link.exists():
            link.symlink_to(f"{root}{target}" if target.startswith("/") else target)
    settings = root / "etc/dokuwiki"
    (settings / "local.php").write_text(_SETTINGS)
    (settings / "acl.auth.php").write_text(_ACL)
    digest = hashlib.sha1(PASSWORD.encode()).hexdigest()
    (settings / "users.auth.php").write_text(f"{USER}:{digest}:A Reader:reader@wiki.test:user\n")
    (root / "router.php").write_text(_ROUTER)
    (root / "access.jsonl").touch()


def _write_pages(data: Path) -> None:
    """Each page links to the next and to two others. Only `start` leads to the private ones."""
    # The pages that come with the package embed a feed and images from other sites.
    shutil.rmtree(data / "pages")
    choose = random.Random(0)
    for pages in (PUBLIC, PRIVATE):
        for number, name in enumerate(pages):
            linked = [pages[(number + 1) % len(pages)], *choose.sample(pages, 2)]
            linked += PRIVATE[:1] if name == "start" else []
            text = f"====== {prose((name, 'title'), 3).title()} ======\n\n{prose(name, 80)}.\n\n"
            text += "===== See also =====\n\n" + "".join(f"  * [[:{page}]]\n" for page in linked)
            _save(data, name, text, int(time.time()) - 86_400 + number)


def _save(data: Path, name: str, text: str, moment: int) -> None:
    """Store a page with an older revision, as two edits would have."""
    path, changes = name.replace(":", "/"), ""
    draft = text.partition("===== See also")[0]
    for when, kind, content in ((moment - 86_400, "C", draft), (moment, "E", text)):
        _write(data / "attic" / f"{path}.{when}.txt", content, when)
        changes += f"{when}\t127.0.0.1\t{kind}\t{name}\t{USER}\t\t\t{len(content)}\n"
    _write(data / "pages" / f"{path}.txt", text, moment)
    _write(data / "meta" / f"{path}.changes", changes, moment)
    with (data / "meta/_dokuwiki.changes").open("a") as recent:
        recent.write(changes.splitlines(keepends=True)[-1])


def _write(file: Path, text: str, moment: int) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    os.utime(file, (moment, moment))


def _index(root: Path) -> None:
    """The views of backlinks are empty without the search index."""
    indexer = root / "usr/share/dokuwiki/bin/indexer.php"
    subprocess.run([*_PHP, indexer, "-q"], check=True, capture_output=True)


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
