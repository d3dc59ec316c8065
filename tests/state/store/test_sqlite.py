import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from ryu_apps.errors import ConflictError, UnavailableError
from ryu_apps.state.cluster import Cluster
from ryu_apps.state.store.sqlite import FORMAT, SqliteStore
from tests.support.writing import State, network, of, pod, workload

WRITER = """
import resource, signal, sys
from ryu_apps.errors import UnavailableError
from ryu_apps.state.cluster import Change
from ryu_apps.state.resource import Metadata
from ryu_apps.resources.kubernetes.namespaces import Namespace
from ryu_apps.state.store.sqlite import SqliteStore

def adding(*names, size=1):
    added = [Namespace(metadata=Metadata(name=n, annotations={"a": "x" * size})) for n in names]
    return [Change(namespace.key, None, namespace) for namespace in added]

store = SqliteStore(sys.argv[1])
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "home" / "store.sqlite"


def snapshot(path):
    with closing(SqliteStore(path)) as store:
        return store.snapshot()


def writer(path, script):
    command = [sys.executable, "-u", "-c", WRITER + script, path]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def test_what_was_committed_is_read_back(path):
    state = State()
    with closing(SqliteStore(path)) as store:
        assert store.snapshot() == (0, [])
        documents = [
            network("multitenant"),
            of("ExternalHost", "x"),
            of("NetworkPolicy", "red/p", spec={"ingress": [{"from": [{"podSelector": {}}]}]}),
            of("Service", "red/s", spec={"ports": [{"port": 80, "targetPort": "http"}]}),
            workload("StatefulSet", "red/db", replicas=0),
            pod("blue/a"),
        ]
        store.commit(0, [(key, None, found) for key, found in state.resources.items()])
        store.commit(1, state.start(*documents, pod("red/gone")))
        store.commit(2, state.join("blue", to="red"))
        assert store.commit(3, state.delete("Pod", "red/gone")) == 4
    revision, resources = snapshot(path)
    assert (revision, Cluster(resources).resources) == (4, state.resources)


def test_a_commit_on_a_stale_revision_writes_nothing(path):
    state = State()
    with closing(SqliteStore(path)) as store:
        store.commit(0, state.write(of("Namespace", "red")))
        before = store.snapshot()
        with pytest.raises(ConflictError, match="at revision 1, not at 0"):
            store.commit(0, state.write(of("Namespace", "blue")))
        assert store.snapshot() == before


def test_a_killed_writer_loses_nothing_acknowledged_and_frees_the_store(path):
    script = "for n in range(10**6): print(store.commit(n, adding(f'a{n}', f'b{n}')))"
    with writer(path, script) as process:
        acknowledged = [int(process.stdout.readline()) for _ in range(20)][-1]
        try:
            with pytest.raises(UnavailableError, match="another controller is using it"):
                SqliteStore(path)
        finally:
            process.kill()
    revision, resources = snapshot(path)
    assert revision >= acknowledged
    assert len(resources) == 2 * revision


def test_a_store_that_was_only_opened_is_held_too(path):
    snapshot(path)
    with writer(path, "print('open'); signal.pause()") as process:
        try:
            assert process.stdout.readline() == "open\n"
            with pytest.raises(UnavailableError, match="another controller is using it"):
                SqliteStore(path)
        finally:
            process.kill()


def test_a_write_that_does_not_fit_fails_cleanly_and_the_next_succeeds(path):
    script = """
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, resource.RLIM_INFINITY))
try:
    store.commit(0, adding("small", "large", size=1_000_000))
except UnavailableError as error:
    print(error)
store.commit(0, adding("later"))
"""
    with writer(path, script) as process:
        assert process.stdout.read().startswith(f"cannot write to the store {path}: ")
    revision, resources = snapshot(path)
    assert (revision, [found.name for found in resources]) == (1, ["later"])


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (f"PRAGMA user_version = {FORMAT + 1}", f"has format {FORMAT + 1}.*a newer ryushift"),
        ("INSERT INTO resources VALUES ('Teapot', '', 'a', '{}')", "Teapot: a newer ryushift"),
        ("INSERT INTO resources VALUES ('Pod', 'a', 'b', '{')", "cannot read the store"),
        ("PRAGMA application_id = 7", "another program's database"),
    ],
)
def test_a_store_that_we_cannot_understand_is_refused(path, statement, message):
    snapshot(path)
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute(statement)
    with pytest.raises(UnavailableError, match=message):
        snapshot(path)


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (path := tmp_path / "notes").write_text("not a database, " * 100)
    with pytest.raises(UnavailableError, match="not a database"):
        SqliteStore(path)
    assert path.read_text() == "not a database, " * 100


def test_the_files_are_for_the_calling_user_alone(path, monkeypatch):
    owner = os.geteuid() or 65534
    monkeypatch.setenv("SUDO_UID", str(owner))
    with closing(SqliteStore(path)) as store:
        store.commit(0, State().write(of("Namespace", "red")))
        found = {
            (file.stat().st_uid, file.stat().st_mode & 0o777) for file in path.parent.iterdir()
        }
    assert found == {(owner, 0o600)}
