"""Which controller a command asks, and with which token."""

import fcntl
import os

import pytest

from ryu_apps.cli.connection import connect
from ryu_apps.errors import UnavailableError
from ryu_apps.lab.registry import LOCK, Record

LAB_URL = "http://127.0.0.1:18080"


def chosen():
    client = connect()
    return client.url, client.token


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    for name in ("RYUSHIFT_URL", "RYUSHIFT_LAB", "RYUSHIFT_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("RYUSHIFT_HOME", str(tmp_path))
    (tmp_path / "token").write_text("own\n")
    return tmp_path


@pytest.fixture
def registered_lab(home):
    record = Record("default", LAB_URL, "", home / "labs/default", os.getpid(), os.getuid())
    record.folder.mkdir(parents=True)
    (record.home / "token").write_text("lab\n")
    record.write()
    with (record.folder / LOCK).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def test_with_no_url_and_no_lab_the_default_is_used():
    assert chosen() == ("http://127.0.0.1:8080", "own")


def test_a_url_comes_before_the_running_lab_and_that_before_the_default(
    registered_lab, monkeypatch
):
    assert chosen() == (LAB_URL, "lab")
    monkeypatch.setenv("RYUSHIFT_URL", "http://127.0.0.1:18081")
    assert chosen() == ("http://127.0.0.1:18081", "own")
    monkeypatch.setenv("RYUSHIFT_URL", f"{LAB_URL}/")
    assert chosen() == (LAB_URL, "lab")


def test_a_named_lab_that_is_not_running_leads_to_no_other_controller(registered_lab, monkeypatch):
    monkeypatch.setenv("RYUSHIFT_LAB", "other")
    with pytest.raises(UnavailableError, match="other"):
        connect()
