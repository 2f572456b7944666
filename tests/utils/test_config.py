import pytest

from crawlfleet.utils.config import as_environment, load_settings
from crawlfleet.utils.errors import UsageError
from crawlfleet.utils.settings import Settings


@pytest.fixture(autouse=True)
def toml(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "crawlfleet.toml"


def test_a_flag_beats_the_environment_which_beats_the_file(toml, monkeypatch):
    toml.write_text(
        '\ufeffrate = "1/5"\nCONCURRENCY = 3\nsplit_domains = ["*.Cas.CN"]\nretries = 7'
    )
    monkeypatch.setenv("CRAWLFLEET_RATE", "2/1")
    monkeypatch.setenv("CRAWLFLEET_CONCURRENCY", "4")
    settings = load_settings(rate="200/60, 5/1", retries=None)
    assert (settings.rate, settings.concurrency, settings.retries) == ("5/1,200/60", 4, 7)
    assert settings.split_domains == ("cas.cn",)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("CONCURENCY", "4", "CRAWLFLEET_CONCURENCY is not a setting; did you mean CONCURRENCY"),
        ("CONCURRENCY", "0", "bad value for CRAWLFLEET_CONCURRENCY"),
        ("RATE", "fast", "'fast' is not HITS/SECONDS"),
        ("RATE", "5/nan", "the seconds of '5/nan'"),
        ("LEASE_SECONDS", "nan", "bad value for CRAWLFLEET_LEASE_SECONDS"),
        ("ALLOW_NETWORKS", "127.0.0.0/8,lan", "'lan' is not a CIDR range"),
        ("REDIS_URL", "http://:hunter2@host", "must start with one of redis://"),
    ],
)
def test_a_bad_variable_is_named_and_no_secret_is_shown(monkeypatch, name, value, message):
    monkeypatch.setenv("CRAWLFLEET_" + name, value)
    with pytest.raises(UsageError, match=message) as error:
        load_settings()
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("text", "message"), [("rat = 1", "rat in crawlfleet.toml"), ("a b", "cannot read")]
)
def test_a_bad_file_is_named(toml, text, message):
    toml.write_text(text)
    with pytest.raises(UsageError, match=message):
        load_settings()


def test_a_child_process_gets_the_same_settings(monkeypatch):
    settings = Settings(allow_networks="127.0.0.0/8,::1/128", burst=True, ignored_parameters=[])
    for name, value in as_environment(settings).items():
        monkeypatch.setenv(name, value)
    assert dict(load_settings()) == dict(settings)
