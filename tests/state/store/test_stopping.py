"""What a stopped controller leaves in its home, and what it refuses to start from."""

import shutil
import signal

import pytest

from tests.support.controller import Controller
from tests.support.manifests import pod, text


def at(home):
    return Controller(env={"RYUSHIFT_HOME": str(home), "RYUSHIFT_TOKEN": "token"})


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_after_a_clean_stop_the_one_file_holds_the_cluster(stop, tmp_path):
    with Controller() as controller:
        for number in range(20):
            controller.api.apply(text(pod(f"red/p{number}")))
        controller.process.send_signal(stop)
        assert controller.process.wait(30) == 0
        assert "Traceback" not in controller.log
        shutil.copy(controller.home / "store.sqlite", tmp_path)
    with at(tmp_path) as moved:
        assert len(moved.api.get("/v1/pods")["items"]) == 20


@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(b""), lambda path: path.unlink()])
def test_an_empty_store_with_a_log_beside_it_is_refused_and_the_log_is_kept(damage, tmp_path):
    with at(tmp_path) as controller:
        controller.api.apply(text(pod("red/web")))
    log = (tmp_path / "store.sqlite-wal").read_bytes()
    damage(tmp_path / "store.sqlite")
    with pytest.raises(AssertionError, match="is empty or missing, but its log"), at(tmp_path):
        pass
    assert (tmp_path / "store.sqlite-wal").read_bytes() == log
