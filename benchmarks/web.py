"""The workloads: Debian's documentation sites and a generated broad web, behind nginx."""

import grp
import os
import random
import re
import resource
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import trustme

from tests.support.processes import wait_for
from tests.support.servers import debian_docs, free_port, program
from tests.support.sites import prose

# Package, its folder under /usr/share/doc, and the site's root in that.
MANUALS = {
    "postgresql-doc-15": ("postgresql-doc-15", "html"),
    "apache2-doc": ("apache2-doc", "manual"),
    "python3.11-doc": ("python3.11", "html"),
    "python-django-doc": ("python-django-doc", "html"),
    "sqlite3-doc": ("sqlite3", ""),
}
_NGINX = """
daemon off; master_process off; pid {folder}/nginx.pid; error_log {folder}/nginx.log;
events {{ worker_connections 16000; }}
http {{
  types {{ text/html html; text/css css; text/plain txt; }}
  default_type application/octet-stream;
  access_log off; absolute_redirect off; keepalive_requests 100000; keepalive_timeout 10;
  client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
  uwsgi_temp_path {folder}; scgi_temp_path {folder};
  ssl_certificate {folder}/site.pem; ssl_certificate_key {folder}/site.pem;
  allow 127.0.0.0/8; deny all;
  {servers}
}}
"""


@dataclass(frozen=True)
class Workload:
    seeds: list[str]
    scope: str
    """A pattern that keeps every crawler on our own server, whatever the pages link to."""
    ca_file: Path


def manual_root(package: str) -> Path:
    folder, root = MANUALS[package]
    return debian_docs(package).with_name(folder) / root


def broad_host(number: int) -> str:
    return f"127.1.{number // 250}.{number % 250 + 1}"


@contextmanager
def served(folder: Path, *, manuals: int, hosts: int) -> Iterator[dict[str, Workload]]:
    """Each site has a loopback address of its own, so that no crawler needs DNS."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 65536), hard))
    plain, tls, broad = free_port(), free_port(), free_port()
    sites = {f"127.0.0.{11 + n}": manual_root(p) for n, p in enumerate(list(MANUALS)[:manuals])}
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca_file := folder / "ca.pem")
    authority.issue_cert(*sites).private_key_and_cert_chain_pem.write_to_path(folder / "site.pem")
    _write_broad_web(folder / "broad", hosts, broad)
    servers = [
        f"server {{ listen {host}:{plain}; listen {host}:{tls} ssl; root {root}; }}"
        for host, root in sites.items()
    ]
    # Only the wildcard takes connections to all of 127.1.0.0/16.
    home = f"root {folder}/broad; location = / {{ try_files /$host.html =404; }}"
    servers.append(f"server {{ listen {broad} backlog=4096; {home} }}")
    (folder / "nginx.conf").write_text(_NGINX.format(folder=folder, servers="\n".join(servers)))

    def workload(scheme: str, names, port: int, path: str) -> Workload:
        seeds = [f"{scheme}://{name}:{port}{path}" for name in names]
        return Workload(seeds, rf"^{scheme}://127\.[0-9.]+:{port}/", ca_file)

    one_page = f"http://{next(iter(sites))}:{plain}/index.html"
    nginx = [program("nginx", "nginx"), "-e", folder / "nginx.log", "-c", folder / "nginx.conf"]
    if os.geteuid() == 0:
        # Run by root, nginx looks up a default group that Debian does not have.
        nginx += ["-g", f"user root {grp.getgrgid(os.getegid()).gr_name};"]
    with subprocess.Popen(nginx) as server:
        try:
            wait_for(lambda: _listens(broad), 10)
            yield {
                "http": workload("http", sites, plain, "/index.html"),
                "https": workload("https", sites, tls, "/index.html"),
                "broad": workload("http", [broad_host(0)], broad, "/"),
                "one-page": Workload([one_page], f"^{re.escape(one_page)}$", ca_file),
            }
        finally:
            server.terminate()


def _write_broad_web(folder: Path, hosts: int, port: int) -> None:
    """A 10 KB home page per host, with links to the next host and to 19 others."""
    folder.mkdir()
    choose = random.Random(1)
    for number in range(hosts):
        others = [(number + 1) % hosts, *choose.choices(range(hosts), k=19)]
        sections = "".join(
            f"<div><p>{prose((number, n), 90)}</p>"
            f'<a href="http://{broad_host(other)}:{port}/">Site {other}</a></div>'
            for n, other in enumerate(others)
        )
        page = f"<!doctype html><meta charset=utf-8><title>Site {number}</title>{sections}"
        (folder / f"{broad_host(number)}.html").write_text(page)


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
