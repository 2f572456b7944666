import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlfleet.web.robots import MAX_ROBOTS_BYTES, Robots

SITE = "http://a.test"
US = "crawlfleet/0.1"


def parse(body: bytes) -> Robots:
    return Robots(body, SITE + "/robots.txt")


@pytest.fixture
def sample(shared_data):
    return lambda name: parse((shared_data / f"crawler-commons/robots/{name}.txt").read_bytes())


@pytest.mark.parametrize(
    ("name", "agent", "allowed", "refused"),
    [
        ("rfc9309-example-simple-robots", US, "/publications/ /a.gif?x", "/a.gif /example/"),
        ("rfc9309-example-simple-robots", "foobot", "/example/allowed.gif /robots.txt", "/ /x"),
        ("rfc9309-example-simple-robots", "bazbot", "/example/", "/example/page.html"),
        ("rfc9309-example-simple-robots", "quxbot", "/example/ /a.gif", ""),
        (
            "rfc9309-example-longest-match-robots",
            "foobot",
            "/example/page/",
            "/example/page/disallowed.gif",
        ),
        ("rfc9309-example-rule-group-merging", "examplebot", "/", "/foo /bar /baz"),
        ("rfc9309-example-rule-group-merging", "bazbot", "/foo", "/baz"),
        ("crawl-delay-group-merging", "mybot", "/", "/private/"),
        ("crawl-delay-group-merging", "yourbot", "/", "/private/ /login/"),
        ("merge-rules", "wget", "/foo/bar /ckh/bar", "/tmp/bar"),
        ("merge-rules", US, "/", "/foo/bar"),
        ("precedence-of-rules", "testy", "/foo/bar", "/foo /foo/baz"),
        ("precedence-of-rules", "wget", "/foo /index.html", "/ /bar"),
        ("robots-with-utf8-bom", US, "/", "/profile /a/output/print"),
        ("sitemap-robots", US, "/", ""),
    ],
)
def test_the_rules_of_published_files(sample, name, agent, allowed, refused):
    paths = f"{allowed} {refused}".split()
    assert [path for path in paths if sample(name).allows(SITE + path, agent)] == allowed.split()


def test_the_delays_and_sitemaps_of_published_files(sample):
    delays = [sample("crawl-delay-group-merging").crawl_delay(a) for a in ("mybot", "yourbot", US)]
    assert delays == [10, 0, 30]
    assert sample("dos-line-endings").crawl_delay(US) == 1
    assert sample("relative-sitemap-robots").sitemaps == [SITE + "/sitemap.xml"]
    assert sample("sitemap-robots").sitemaps == [
        "http://domain.com/sitemap.xml",
        "http://domain.com/dir/MixedCased-sitemap.xml",
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_first_group_applies_after_a_bom(encoding):
    assert not parse("User-agent: *\rDisallow: /".encode(encoding)).allows(SITE + "/", US)


@pytest.mark.parametrize(
    ("group", "header", "applies"),
    [
        ("crawl", US, False),
        ("crawlfleet-news", US, False),
        ("CrawlFleet/2.0 # us", US, True),
        ("crawlfleet", "mybot/1.0", True),
        ("mybot", "Mozilla/5.0 (compatible; MyBot/1.0; +http://b.test)", True),
        ("mybot", "Mozilla/5.0 (X11; Linux) Gecko/2010 Firefox/1.0 mybot/1.0", True),
        ("mozilla", "Mozilla/5.0 (compatible; mybot/1.0)", False),
        ("*", "", True),
    ],
)
def test_a_group_is_chosen_by_the_whole_product_token(group, header, applies):
    robots = parse(f"User-agent: {group}\nDisallow: /".encode())
    assert robots.allows(SITE + "/", header) is not applies


@pytest.mark.parametrize(
    ("rule", "path", "matches"),
    [
        ("/ツ".encode(), "/%E3%83%84", True),
        (b"/%62az", "/baz", True),
        (b"/\xd6\xd0", "/%d6%d0", True),
        (b"/%D6%D0", "/%D6%D1", False),
        (b"/a%2fb", "/a/b", False),
        (b"/a-%2A", "/a-*", True),
        (b"/a-%2A", "/a-b", False),
        (b"/*?", "/p?", True),
        (b"/*?", "/p%3F", False),
        (b"/a$", "/ab", False),
        (b"/a*a$", "/a", False),
        (b"/*.php$", "/a.php/b.php", True),
        (b"/a*$", "/ab", True),
        pytest.param(b"/" + b"*a" * 2000 + b"*b", "/" + "a" * 8000, False, id="wildcards"),
    ],
)
def test_a_rule_matches_by_octets(rule, path, matches):
    assert parse(b"User-agent: *\nDisallow: " + rule).allows(SITE + path, US) is not matches


@pytest.mark.parametrize(
    ("value", "delay"),
    [(b"2", 2), (b".5", 0.5), (b"9" * 400, 3600), (b"-1", 0), (b"nan", 0), (b"soon", 0)],
    ids=lambda value: str(value)[:8],
)
def test_a_crawl_delay_is_sane(value, delay):
    assert parse(b"User-agent: *\nCrawl-delay: " + value).crawl_delay(US) == delay


def test_a_rule_cut_by_the_size_limit_is_dropped():
    start = b"User-agent: *\nDisallow: /a\n".ljust(MAX_ROBOTS_BYTES - len(b"\nDisallow: /"), b"#")
    robots = parse(start + b"\nDisallow: /long")
    assert [robots.allows(SITE + path, US) for path in ("/a", "/b")] == [False, True]


def test_many_agents_with_many_rules_do_not_multiply():
    agents = b"".join(b"User-agent: b%d\n" % n for n in range(12_000))
    robots = parse(agents + b"".join(b"Disallow: /%d$\n" % n for n in range(12_000)))
    assert not robots.allows(SITE + "/11999", "b11999")


def test_a_url_too_costly_to_judge_is_refused():
    robots = parse(b"User-agent: *\n" + b"".join(b"Disallow: *a%d\n" % n for n in range(20_000)))
    assert [robots.allows(f"{SITE}/{'a' * n}", US) for n in (200, 8000)] == [True, False]


WORDS = st.sampled_from(b"\nUser-agent:* \nDisallow: \nCrawl-delay: \nSitemap: * $ % 1".split(b" "))


@given(st.lists(WORDS | st.binary()).map(b"".join), st.text())
def test_any_bytes_are_a_robots_file(body, agent):
    robots = parse(body)
    assert robots.allows(SITE + "/robots.txt", agent)
    assert 0 <= robots.crawl_delay(agent) <= 3600
