import pytest

from tests.support.fleet import command, json_lines


@pytest.fixture
async def pair(make_cluster):
    """Two crawlers that each take one request at a time, so that both get some."""
    cluster = await make_cluster(crawlers=0, concurrency=1, domain_concurrency=4)
    for name in ("one", "two"):
        cluster.start_crawler(user_agent=name)
    return cluster


@pytest.fixture
def crawl(dns, tmp_path):
    """Runs `crawlfleet crawl`. The result has its records too."""

    def run(*arguments, **env):
        env = {f"CRAWLFLEET_{name}": str(value) for name, value in env.items()} | {
            "CRAWLFLEET_DNS_SERVERS": dns.address,
            "CRAWLFLEET_ALLOW_NETWORKS": "127.0.0.0/8",
            "CRAWLFLEET_RETRY_SECONDS": "0.05",
        }
        done = command("crawl", "--rate", "none", *arguments, env=env, cwd=tmp_path)
        done.records = json_lines(done.stdout)
        return done

    return run
