"""What waits for a stalled switch is bounded, and a write wakes only those it concerns."""

from contextlib import closing

import eventlet
import pytest
from eventlet.event import Event

from ryu_apps.analysis.sandbox.switch import Sandbox
from ryu_apps.control import reconciler
from ryu_apps.control.revision_log import RevisionLog
from ryu_apps.errors import UnconfirmedError
from ryu_apps.openflow.channel import SocketChannel
from ryu_apps.openflow.sync import Sync
from ryu_apps.pipelines.bridges import PIPELINES
from ryu_apps.sources.admission import admit
from ryu_apps.state.holds import FLUSHING, Flush, place_hold
from ryu_apps.state.store.sqlite import SqliteStore
from tests.support.dumps import dump
from tests.support.manifests import pod
from tests.support.writing import manifests


class Gated(reconciler.Reconciler):
    """Pushes to a real bridge, while its gate is open."""

    def __init__(self, reconcilers, channel):
        super().__init__(reconcilers, "node-1", "br0", PIPELINES["br0"].root)
        self.gate = None
        self._sync = Sync(channel)
        self._sync.begin()

    def push(self, updates):
        if self.gate:
            self.gate.wait()
        self._sync.update(updates)


def test_a_switch_that_falls_too_far_behind_is_compiled_afresh(tmp_path, monkeypatch):
    monkeypatch.setattr(reconciler, "MOST_QUEUED", 5)

    def only(*names):
        pods = manifests(*(pod(f"red/{name}") for name in names))
        revision = revisions.write(lambda draft: admit.apply(draft, pods, prune=True))
        reconcilers.wait(revision.number, 0.05 if bridge.gate else 30)

    with Sandbox() as ovs, closing(SqliteStore(tmp_path / "store")) as store:
        ovs.add_bridge("br0")
        revisions = RevisionLog(store)
        revisions.write(lambda draft: admit.apply(draft, manifests(pod("red/a"))))
        reconcilers = reconciler.Reconcilers(revisions)
        with closing(SocketChannel(str(ovs.folder / "br0.mgmt"))) as channel:
            bridge = Gated(reconcilers, channel)
            following = eventlet.spawn(bridge.follow)
            reconcilers.progressed.wait_for(lambda: bridge.confirmed > 0)
            before, first_compiler, bridge.gate = dump(ovs, "br0"), bridge.compiler, Event()
            for names in ("abc", "defgh", "a"):
                with pytest.raises(UnconfirmedError, match="not yet confirmed by node-1/br0"):
                    only(*names)
            gate, bridge.gate = bridge.gate, None
            gate.send()
            reconcilers.progressed.wait_for(lambda: bridge.confirmed == revisions.revision, 30)
            assert bridge.compiler is not first_compiler
            assert dump(ovs, "br0") == before
            bridge.stop()
            following.wait()


def test_a_write_wakes_only_the_bridges_that_it_concerns(tmp_path):
    def wakings(edit):
        asked = bridge.asked
        reconcilers.wait(revisions.write(edit).number, 30)
        assert bridge.confirmed == reconcilers.confirmed["node-1", "br0"] == revisions.revision
        return bridge.asked - asked

    def adding(*documents):
        return lambda draft: admit.apply(draft, manifests(*documents))

    def flushing(draft):
        adding(pod("red/d", "node-2"))(draft)
        place_hold(draft, revisions.revision + 1, "br0", (), [Flush("10.129.0.9")])

    def lifting(draft):
        adding(pod("red/e", "node-2"))(draft)
        draft.delete(draft.first(FLUSHING()).key)

    with Sandbox() as ovs, closing(SqliteStore(tmp_path / "store")) as store:
        ovs.add_bridge("br0")
        revisions = RevisionLog(store)
        revisions.write(adding(pod("red/a"), pod("red/far", "node-2")))
        reconcilers = reconciler.Reconcilers(revisions)
        with closing(SocketChannel(str(ovs.folder / "br0.mgmt"))) as channel:
            bridge = Gated(reconcilers, channel)
            following = eventlet.spawn(bridge.follow)
            reconcilers.progressed.wait_for(lambda: bridge.confirmed > 0)
            assert wakings(adding(pod("red/b", "node-2"))) == 0
            assert wakings(adding(pod("red/c", "node-1"))) == 1
            assert wakings(flushing) == 1
            assert wakings(lifting) == 0
            bridge.stop()
            following.wait()
