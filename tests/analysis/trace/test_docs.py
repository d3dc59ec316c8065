"""The commands in the pages print what the pages show."""

import re
import shlex
from pathlib import Path

import pytest

from tests.support.checkouts import renderers as renderers

ROOT = Path(__file__).parents[3]
REMARK = re.compile(r"^(?:notice|error): .*\n", re.MULTILINE)


@pytest.mark.usefixtures("lab_machine", "renderers")
@pytest.mark.parametrize(
    "page", ["trace.md", "test-a-policy.md", "explain.md", "follow-a-packet.md"]
)
def test_a_page_shows_what_its_commands_print(page, ryushift, tmp_path, monkeypatch):
    text = (ROOT / "docs" / page).read_text()
    monkeypatch.chdir(tmp_path)
    for folder in ("topologies", "examples"):
        Path(folder).symlink_to(ROOT / folder)
    for name, manifest in re.findall(
        r"`(\w+\.\w+)`:\n\n```(?:yaml|text)\n(.*?)```", text, re.DOTALL
    ):
        Path(name).write_text(manifest)
    sessions = "".join(re.findall(r"```console\n(.*?)```", text, re.DOTALL))
    _, *runs = re.split(r"^\$ ryushift ", sessions, flags=re.MULTILINE)
    assert runs
    for run in runs:
        line, _, shown = run.partition("\n")
        command, _, target = line.partition(" > ")
        done = ryushift(*shlex.split(command), status=int("\nerror: " in shown))
        if target:
            Path(target).write_text(done.stdout)
        else:
            assert done.stdout == REMARK.sub("", shown)
            assert done.stderr == "".join(REMARK.findall(shown))
