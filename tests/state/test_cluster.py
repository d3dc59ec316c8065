from ryu_apps.kinds import from_manifest
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.sources.admission import admit
from ryu_apps.state.cluster import Cluster, Draft
from ryu_apps.state.resource import Key, every
from tests.support.networks import A, port
from tests.support.writing import State, manifests, of, pod


def test_a_draft_files_its_changes_as_the_cluster_would():
    state = State(A, pod("red/same"), pod("red/gone"), of("Pod", "red/edited", {"app": "x"}))
    draft = Draft(state)
    after = A, port("vm"), pod("red/same"), pod("red/new"), of("Pod", "red/edited", {"app": "y"})
    admit.apply(draft, manifests(*after), prune=True)
    changes = draft.changes()
    expected, filed = state.file(changes), draft.file(changes)
    assert (filed.leaving, filed.joining) == (expected.leaving, expected.joining)
    assert {q: sorted(keys) for q, keys in filed.delta.items()} == {
        q: sorted(keys) for q, keys in expected.delta.items()
    }


def test_a_cluster_is_rebuilt_from_its_manifests():
    state = State(A, port("vm"), pod("red/web"))
    assert Cluster(map(from_manifest, state.export())).resources == state.resources


def test_a_copy_and_its_original_change_apart():
    state = State(pod("red/a"), pod("red/b"))
    twin = state.copy()
    state.write(pod("red/c"))
    twin.remove(Key("Pod", "red", "a"))
    assert [one.name for one in state.find(every(Pod, "red"))] == ["a", "b", "c"]
    assert [one.name for one in twin.find(every(Pod, "red"))] == ["b"]
