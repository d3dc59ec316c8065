import subprocess
import sys

import pytest

from ryu_apps.cli.controller import split_words
from tests.api.calls import TENANTS
from tests.support.controller import Controller

COMMAND = [sys.executable, "-m", "ryu_apps.cli", "controller"]


@pytest.mark.parametrize(
    ("words", "files"),
    [
        ("a.yaml policies b.json", "a.yaml policies b.json"),
        ("--wsapi-port 8081 a.yaml --ofp-tcp-listen-port=6654 b.yml", "a.yaml b.yml"),
        ("--verbose a.yaml --log-file log.json", "a.yaml"),
        ("ryu.app.ofctl_rest a.yaml apps/mine.py", "a.yaml"),
        ("-f a.yaml --file b.yaml -", "a.yaml b.yaml -"),
        ("-h", ""),
    ],
)
def test_files_are_told_from_what_is_ryus(words, files):
    rest = [word for word in words.split() if word not in [*files.split(), "-f", "--file"]]
    assert split_words(words.split()) == (files.split(), rest)


def test_it_serves_its_files_beside_another_ryu_app():
    with Controller(command=[*COMMAND, str(TENANTS), "ryu.app.ofctl_rest"]) as controller:
        assert len(controller.api.get("/v1/pods")["items"]) == 3
        assert controller.api.get("/stats/switches") == []


def test_a_missing_file_is_bad_input(controller, tmp_path):
    env = controller.env | {"RYUSHIFT_HOME": str(tmp_path)}
    ports = ["--wsapi-port=0", "--ofp-tcp-listen-port=0"]
    done = subprocess.run(
        [*COMMAND, "absent.yaml", *ports], env=env, capture_output=True, text=True
    )
    assert done.returncode == 2
    assert "absent.yaml" in done.stderr
    assert "Traceback" not in done.stderr
