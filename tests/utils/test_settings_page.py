"""docs/settings.md has the table that the settings give. Run this file to rewrite it."""

from pathlib import Path

from crawlfleet.utils.settings import Settings

PAGE = Path(__file__).parents[2] / "docs" / "settings.md"
HEAD = "| Name | Default | Meaning |\n|---|---|---|\n"


def shown(default) -> str:
    if isinstance(default, bool):
        return "on" if default else "off"
    if isinstance(default, tuple):
        return ", ".join(f"`{item}`" for item in default)
    return "" if default in (None, "") else f"`{default}`"


def table() -> str:
    return "".join(
        f"| `{name.upper()}` | {shown(field.default)} | {field.description} |\n"
        for name, field in Settings.model_fields.items()
    )


def test_the_page_lists_every_setting_with_its_default_and_meaning():
    assert all(field.description for field in Settings.model_fields.values())
    assert PAGE.read_text().partition(HEAD)[2] == table()


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text().partition(HEAD)[0] + HEAD + table())
