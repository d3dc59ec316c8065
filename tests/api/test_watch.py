from contextlib import closing

import pytest

from ryu_apps.errors import UnavailableError
from tests.api.calls import call, pod, revision
from tests.support.waiting import eventually


def events(update):
    return [(one["type"], one["object"]["metadata"]["name"]) for one in update["changes"]]


def test_a_watch_gives_the_whole_cluster_and_then_each_revision(controller):
    api = controller.api
    with closing(api.watch()) as updates:
        first = next(updates)
        assert (first["reset"], first["revision"]) == (True, revision(controller))
        assert {"type": "ADDED", "object": api.get("/v1/pods/red/web")} in first["changes"]

        manifest = pod("red/watched")
        api.apply(manifest)
        assert next(updates) == {
            "revision": first["revision"] + 1,
            "changes": [{"type": "ADDED", "object": api.get("/v1/pods/red/watched")}],
        }
        manifest["metadata"]["labels"] = {"app": "new"}
        api.apply(manifest, dry_run=True)
        api.apply(manifest)
        api.delete("/v1/pods/red/watched")
        assert events(next(updates)) == [("MODIFIED", "watched")]
        assert events(next(updates)) == [("DELETED", "watched")]


def test_a_watch_catches_up_from_a_revision(controller):
    since = revision(controller)
    for name in ("one", "two"):
        controller.api.apply(pod(f"red/{name}"))
    with closing(controller.api.watch(since)) as updates:
        assert events(next(updates)) + events(next(updates)) == [("ADDED", "one"), ("ADDED", "two")]


def test_a_revision_from_another_store_gets_a_reset(controller):
    with closing(controller.api.watch(revision(controller) + 100)) as updates:
        assert next(updates)["reset"]


def test_a_watcher_that_has_gone_is_noticed_while_nothing_changes(controller):
    def watchers(count):
        return b"\nryushift_watchers %d.0\n" % count in call(controller, "GET", "/metrics").data

    with closing(controller.api.watch()) as updates:
        next(updates)
        assert not watchers(0)
    eventually(lambda: watchers(0))
    assert "Traceback" not in controller.log


def test_a_restart_ends_the_watch_and_the_next_begins_with_a_reset(controller):
    since = revision(controller)
    controller.api.apply(pod("red/before-restart"))
    updates = controller.api.watch(since)
    next(updates)
    controller.restart()
    with pytest.raises(UnavailableError):
        next(updates)
    with closing(controller.api.watch(since)) as updates:
        update = next(updates)
    assert update["reset"]
    assert ("ADDED", "before-restart") in events(update)
