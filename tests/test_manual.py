"""The manual's links lead somewhere, and it names every command and setting."""

import re
from pathlib import Path

import pytest

from ryu_apps import settings
from ryu_apps.cli import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("mininet/**/*.md")])


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_reference_names_every_command_and_setting():
    reference = (ROOT / "docs/cli.md").read_text()
    commands = [f"`{name}" for section in COMMANDS.values() for name in section]
    variables = [one.name for one in vars(settings).values() if isinstance(one, settings.Setting)]
    wanted = [*commands, *(re.sub("(?<=_ETCD_).*", "", name) for name in variables)]
    assert [name for name in wanted if name not in reference] == []
