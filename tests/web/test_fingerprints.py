import pytest

from crawlfleet.utils.settings import Settings
from crawlfleet.web.fingerprints import Fingerprinter

fingerprint = Fingerprinter(Settings().ignored_parameters)
SITE = "http://a.test"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("/%7eme/%c3%a9", "/~me/%C3%A9"),
        ("/?a=1&b=2", "/?b=2&&a=1"),
        ("/?UTM_Source=x&a=1&gclid", "/?a=1"),
        ("/?PHPSESSID=1", "/"),
        ("/p;jsessionid=AB12?a=1", "/p?a=1"),
        ("/?", "/"),
    ],
)
def test_spellings_of_one_page_share_a_fingerprint(one, other):
    assert fingerprint(SITE + one) == fingerprint(SITE + other)
    assert len(fingerprint(SITE + one)) == 12


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("/a%2Fb", "/a/b"),
        ("/a", "/A"),
        ("/a", "/a/"),
        ("/?a=1&a=2", "/?a=2&a=1"),
        ("/?x&y", "/?y&x"),
        ("/?a=1%26b=2", "/?a=1&b=2"),
        ("/?cfidelity=1", "/?cfidelity=2"),
        ("/?sessionid=1;page=1", "/?sessionid=1;page=2"),
        ("/p;v=1", "/p;v=2"),
    ],
)
def test_different_pages_do_not(one, other):
    assert fingerprint(SITE + one) != fingerprint(SITE + other)


def test_the_list_of_ignored_parameters_can_be_emptied():
    exact = Fingerprinter([])
    assert exact(SITE + "/?utm_source=x") != exact(SITE + "/")
