import pytest

from crawlfleet.web.patterns import check_pattern
from crawlfleet.web.scope import Scope


def scope(**fields) -> Scope:
    unset = dict.fromkeys(("allowed_domains", "allow_regex", "deny_regex", "deny_extensions"))
    return Scope(**unset | fields)


@pytest.mark.parametrize(
    ("url", "link", "seed"),
    [
        ("http://www.a.test.:81/docs/", None, None),
        ("http://xa.test/docs/", "allowed_domains", "allowed_domains"),
        ("http://a.test@b.test/docs/", "allowed_domains", "allowed_domains"),
        ("http://a.test/docs/private", "deny_regex", "deny_regex"),
        ("http://a.test/blog/", "allow_regex", None),
        ("http://a.test/docs/x.PDF?v=1", "deny_extensions", None),
        ("http://a.test/docs/x.zip;jsessionid=1", "deny_extensions", None),
        ("http://a.test/docs/x.pdf/?f=x.pdf", None, None),
    ],
)
def test_a_refusal_names_its_field(url, link, seed):
    rules = scope(allowed_domains=["*.A.test"], allow_regex=["/docs/"], deny_regex=["/private"])
    assert (rules.refusal(url), rules.seed_refusal(url)) == (link, seed)


def test_empty_lists_allow_everything():
    rules = scope(allowed_domains=[], allow_regex=[], deny_regex=[], deny_extensions=[])
    assert rules.refusal("http://b.test/x.pdf") is None


def test_extensions_may_be_typed_loosely():
    rules = scope(deny_extensions=[".TXT", "tar.gz"])
    refused = [bool(rules.refusal(f"http://a.test/x.{e}")) for e in ("txt", "tar.gz", "gz", "pdf")]
    assert refused == [True, True, False, False]


@pytest.mark.parametrize("field", ["allow_regex", "deny_regex"])
def test_a_pattern_that_times_out_refuses_only_the_links_it_cannot_judge(field):
    rules = scope(**{field: [r"/(a|aa)+$"]})
    assert {rules.refusal(f"http://a.test/{'a' * 80}!{n}") for n in range(5000)} == {field}
    assert rules.refusal("http://a.test/" + ("a" if field == "allow_regex" else "b")) is None


@pytest.mark.parametrize(
    "pattern",
    [
        "(",
        "a{99999999999999999999}",
        "((a{999}){999}){999}",
        r"((a{999}[)]){999}\)){999}",
        "(?x)(a{9 9 9} #)\n){999}",
        pytest.param("(" * 40 + "a" + ")+" * 40, id="nested repeats"),
        pytest.param("(" * 3000 + ")" * 3000, id="deep"),
        pytest.param("a" * 20_000, id="long"),
    ],
)
def test_a_broken_or_explosive_pattern_is_refused(pattern):
    with pytest.raises(ValueError, match=r"pattern|regular expression"):
        check_pattern(pattern)


def test_ordinary_counted_repeats_work():
    rules = scope(allow_regex=[r"/\d{4}/\w{8}(-\w{4}){3}-\w{12}/.{0,100000}$"])
    assert rules.refusal("http://a.test/2026/123e4567-e89b-12d3-a456-426614174000/x") is None
