"""The log in a real etcd."""

import random
import subprocess
import uuid

import pytest
from msgspec import json
from urllib3 import HTTPResponse

from ryu_apps.errors import InvalidError, UnavailableError
from ryu_apps.resources.kubernetes.namespaces import Namespace
from ryu_apps.state.cluster import Change
from ryu_apps.state.resource import Metadata
from ryu_apps.state.store import etcd as log
from ryu_apps.state.store.etcd import EtcdStore, OutrunError, UnknownOutcomeError
from ryu_apps.state.store.gateway import Gateway, delete, put, under
from ryu_apps.state.store.log import Snapshot
from tests.support.certificates import certificate
from tests.support.team import Wire, local_etcd
from tests.support.waiting import eventually

QUICK = ("--heartbeat-interval=10", "--election-timeout=100")


@pytest.fixture(scope="module")
def etcd(tmp_path_factory):
    with local_etcd(tmp_path_factory.mktemp("etcd"), options=QUICK) as running:
        yield running


@pytest.fixture
def url(etcd):
    return f"{etcd.url}/{uuid.uuid4().hex}"


def opened(url):
    return EtcdStore(Gateway(url))


def adding(*names, size=0):
    noise = random.Random(1).randbytes
    added = [
        Namespace(metadata=Metadata(name=name, annotations={"a": noise(size).hex()}))
        for name in names
    ]
    return [Change(namespace.key, None, namespace) for namespace in added]


def names(url):
    return sorted(one.name for one in opened(url).snapshot().resources)


def keys(store, folder):
    return store.etcd.range(under(store.etcd.prefix + folder) | {"keys_only": True}).kvs


LARGE = adding(*(f"n{number}" for number in range(300)), size=10_000)


def test_what_one_commits_another_reads(url):
    ours, theirs = opened(url), opened(url)
    first, second = adding("red", "blue")
    assert ours.commit(0, [first, second]) == 1
    assert theirs.commit(1, [Change(first.key, first.new, None)]) == 2
    assert ours.since(1) == [(2, {first.key: None})]
    assert ours.snapshot() == (2, [second.new])


def test_the_loser_of_a_race_writes_nothing(url):
    ours, theirs = opened(url), opened(url)
    theirs.commit(0, adding("red"))
    for changes in (adding("blue"), LARGE):
        with pytest.raises(OutrunError):
            ours.commit(0, changes)
    assert (names(url), keys(ours, b"chunks/")) == (["red"], [])


def test_a_commit_beyond_etcds_limits_is_all_or_nothing_and_its_remains_are_collected(url):
    store = opened(url)
    with pytest.raises(OutrunError):
        store.commit(0, LARGE, {"key": b"/absent", "target": "VERSION", "version": 1})
    abandoned = len(keys(store, b"chunks/"))
    assert abandoned > 3
    assert store.snapshot() == (0, [])
    store.commit(0, LARGE)
    assert store.snapshot() == (1, [change.new for change in LARGE])
    store.commit(1, [Change(key, new, None) for key, _, new in LARGE])
    for revision in (2, 3):
        store.commit(revision, adding(f"r{revision}"))
        store.save(store.snapshot())
    assert (len(keys(store, b"log/")), keys(store, b"chunks/")) == (1, [])
    assert names(url) == ["r2", "r3"]


def test_a_start_replays_only_what_follows_the_snapshot(url):
    store = opened(url)
    for revision in range(6):
        store.commit(revision, adding(f"r{revision}"))
        if revision in (2, 4):
            store.save(store.snapshot())
    store.save(Snapshot(1, []))
    assert (len(store.snapshot().resources), store.replayed) == (6, 1)
    assert store.since(2) is None
    assert [one.revision for one in store.since(3)] == [4, 5, 6]


def test_a_commit_whose_reply_is_lost_is_found_and_not_made_twice(etcd, url, monkeypatch):
    monkeypatch.setattr("ryu_apps.state.store.gateway.CALL_SECONDS", 0.5)
    with Wire(etcd.addresses[0]) as wire:
        store = opened(url.replace("//", f"//{wire.address},"))
        wire.carries = lambda data, outward: outward
        assert store.commit(0, adding("red")) == 1
    assert opened(url).snapshot().revision == 1


def test_an_outcome_that_cannot_be_learned_is_called_unknown(etcd, url, monkeypatch):
    monkeypatch.setattr("ryu_apps.state.store.gateway.CALL_SECONDS", 0.3)
    monkeypatch.setattr(log, "DOUBT_SECONDS", 0)
    with Wire(etcd.addresses[0]) as wire:
        store = opened(url.replace(etcd.addresses[0], wire.address))
        wire.carries = lambda data, outward: outward
        with pytest.raises(UnknownOutcomeError, match="may or may not become revision 1"):
            store.commit(0, adding("red"))
    assert names(url) == ["red"]


def test_a_newer_format_is_refused(url):
    etcd = Gateway(url)
    etcd.transact([put(etcd.prefix + log.HEAD, json.encode({"format": 3}))])
    with pytest.raises(UnavailableError, match="has format 3, and we read format 2"):
        opened(url)


def test_a_store_that_was_made_afresh_is_not_taken_for_ours(url):
    ours = opened(url)
    ours.etcd.transact([delete(under(ours.etcd.prefix))])
    opened(url).commit(0, adding("red"))
    with pytest.raises(UnavailableError, match="emptied or rolled back"):
        ours.since(0)


@pytest.mark.parametrize("text", ["sqlite", "etcd://", "http://a:1", "etcd://root:secret@a:1"])
def test_a_bad_url_is_explained_and_not_repeated(text):
    with pytest.raises(InvalidError, match="not of the form etcd://") as refusal:
        Gateway(text)
    assert "secret" not in str(refusal.value)


def test_tls_with_a_client_certificate_and_a_password(tmp_path, monkeypatch):
    own, key = certificate(tmp_path)
    tls = (f"--cert-file={own}", f"--key-file={key}", f"--trusted-ca-file={own}")
    options = (*QUICK, *tls, "--client-cert-auth")
    with local_etcd(tmp_path / "etcd", options=options, tls=True) as etcd:
        with pytest.raises(UnavailableError, match="certificate verify failed"):
            opened(etcd.url)
        monkeypatch.setenv("RYUSHIFT_ETCD_CACERT", own)
        with pytest.raises(UnavailableError, match="cannot use the store"):
            opened(etcd.url)
        monkeypatch.setenv("RYUSHIFT_ETCD_CERT", own)
        monkeypatch.setenv("RYUSHIFT_ETCD_KEY", key)
        login = etcd.protect()
        with pytest.raises(UnavailableError, match="it wants a user: set RYUSHIFT_ETCD_USER"):
            opened(etcd.url)
        monkeypatch.setenv("RYUSHIFT_ETCD_USER", login["RYUSHIFT_ETCD_USER"])
        with pytest.raises(UnavailableError, match="invalid user ID or password"):
            opened(etcd.url)
        monkeypatch.setenv("RYUSHIFT_ETCD_PASSWORD", login["RYUSHIFT_ETCD_PASSWORD"])
        store = opened(etcd.url)
        store.etcd._headers["Authorization"] = "expired.1"
        assert store.commit(0, adding("red")) == 1
        events = next(filter(None, store.etcd.watch(under(store.etcd.prefix + b"log/"), 0)))
        assert len(events) == 1


def test_a_login_is_renewed_when_the_auth_store_changes(tmp_path, monkeypatch):
    key, public = tmp_path / "key.pem", tmp_path / "public.pem"
    subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
    subprocess.run(
        ["openssl", "rsa", "-in", key, "-pubout", "-out", public], check=True, capture_output=True
    )
    jwt = f"--auth-token=jwt,pub-key={public},priv-key={key},sign-method=RS256"
    with local_etcd(tmp_path / "etcd", options=[jwt]) as etcd:
        for name, value in etcd.protect().items():
            monkeypatch.setenv(name, value)
        store = opened(etcd.url)
        store.commit(0, adding("red"))
        Gateway(etcd.url).administer("auth/role/add", name="another")
        assert store.commit(1, adding("blue")) == 2


def test_a_range_comes_in_pages_that_an_old_gateway_passes(url, monkeypatch):
    """The real etcd, with the limit that its gateway had before 3.4.17 put in front of it."""
    etcd, post = Gateway(url), Gateway._post
    keys = [etcd.prefix + b"big/%02d" % number for number in range(20)]
    for key in keys:
        etcd.transact([put(key, bytes(400_000))])

    def limited(*arguments):
        if len((response := post(*arguments)).data) < 4 << 20:
            return response
        refusal = {"code": 8, "message": "grpc: received message larger than max (5 vs. 4)"}
        return HTTPResponse(json.encode(refusal), status=429)

    monkeypatch.setattr(Gateway, "_post", limited)
    assert [pair.key for pair in etcd.range(under(etcd.prefix + b"big/")).kvs] == keys


def test_an_etcd_without_its_gateway_is_told_what_to_enable(tmp_path):
    local = local_etcd(tmp_path, options=["--enable-grpc-gateway=false"])
    local._spawn(0)

    def complaint():
        with pytest.raises(UnavailableError) as refusal:
            opened(local.url)
        return "enable-grpc-gateway: true" in str(refusal.value)

    try:
        eventually(complaint)
    finally:
        local.__exit__()
