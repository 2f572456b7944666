"""The check alone: no test here opens a socket."""

import pytest

from crawlfleet.net.errors import FetchError
from crawlfleet.net.guard import Guard
from crawlfleet.utils.errors import UsageError
from crawlfleet.utils.settings import Settings

PRIVATE = """
0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.127.255.255 127.0.0.1 169.254.169.254 168.63.129.16
172.16.0.1 172.31.255.255 192.0.0.8 192.0.2.1 192.88.99.1 192.168.1.1 198.18.0.1 198.51.100.1
203.0.113.1 224.0.0.1 239.1.1.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%lo fec0::1
fc00::1 fd00:ec2::254 ff02::1 ff0e::1 100::1 2001::1 2001:db8::1 3fff::1 64:ff9b:1::1
::ffff:10.0.0.1 ::ffff:0:10.0.0.1 ::10.0.0.1 64:ff9b::a9fe:a9fe 2002:7f00:1::1 010.0.0.1 junk
"""
PUBLIC = "1.2.3.4 100.128.0.1 172.32.0.1 223.255.255.1 2600::1 64:ff9b::102:304 2002:102:304::1"


@pytest.mark.parametrize("address", PRIVATE.split())
def test_an_address_that_is_not_public_is_refused(address):
    with pytest.raises(FetchError, match="ALLOW_NETWORKS") as caught:
        Guard(Settings()).check("a.test", [address])
    assert (caught.value.kind, caught.value.retry) == ("private_address", False)


def test_public_addresses_pass_and_private_ones_beside_them_are_dropped():
    assert Guard(Settings()).check("a.test", ["10.0.0.1", *PUBLIC.split()]) == PUBLIC.split()


def test_an_allowed_network_opens_that_range_in_every_form_and_no_other():
    guard = Guard(Settings(allow_networks="127.0.1.0/24,fd00::/8"))
    given = [
        "::ffff:127.0.1.1",
        "::ffff:127.0.2.1",
        "127.0.2.1",
        "fd00::1",
        "::1",
        "2002:7f00:101::",
    ]
    assert guard.check("a.test", given) == ["127.0.1.1", "fd00::1", "2002:7f00:101::"]


def test_an_allowed_host_passes_and_its_subdomain_does_not():
    guard = Guard(Settings(allow_hosts="Wiki.Test.,[::1]"))
    assert guard.check("wiki.test", ["10.0.0.1"]) == ["10.0.0.1"]
    assert guard.check("::1", ["::1"]) == ["::1"]
    with pytest.raises(FetchError):
        guard.check("x.wiki.test", ["10.0.0.1"])


def test_an_allowed_host_that_is_no_host_is_a_usage_error():
    with pytest.raises(UsageError, match="ALLOW_HOSTS"):
        Guard(Settings(allow_hosts="http://a.test/"))
