"""Who may join, as what, and that neither a failure nor leaving leaves a trace."""

import pytest

from tests.support.manifests import text
from tests.support.services import host_subnet
from tests.support.waiting import eventually

POLL = '{"agent": "one", "leaving": true}'


@pytest.fixture(scope="module")
def host(site):
    site.apply(text(host_subnet("host-2", "192.0.2.2")))
    made = site.host("host-1", "192.0.2.1")
    made("sh", "-c", "cd /proc/sys/net/ipv4/conf; echo 1 >enp1s0/forwarding >all/arp_announce")
    return made


@pytest.fixture
def untouched(site, host):
    def state():
        nodes = site.get("/v1/hostsubnets")
        processes = host("sh", "-c", "ps -e -o args | grep -c '[n]ode run' || true")
        return host.state().splitlines(), nodes, site.get("/v1/pods"), processes

    before = state()
    yield
    assert state() == before


def as_node(site, name, path, *options, **more):
    return site.rest(
        path, "--cert", f"{name}.crt", "--key", f"{name}.key", *options, token="", **more
    )


def test_joining_twice_and_leaving_leaves_nothing(site, host, untouched):
    assert "host-1 of https://192.0.2.100:8080, at 192.0.2.1" in host.join("--servers")
    assert site.get("/v1/computenodes/host-1")["status"]["session"]
    site("ip", "netns", "add", "web")
    host.node("attach", "web", "red/web")
    host.join(RYUSHIFT_TOKEN="")
    site.within("web")("ping", "-c1", "-W20", "192.0.2.1")
    host.node("leave")
    assert "eth0" not in site.within("web")("ip", "link")


def test_a_declared_node_has_the_machines_address_only_while_joined(site, host, untouched):
    host.join(certificate="host-2")
    assert site.get("/v1/hostsubnets/host-2")["hostIP"] == "192.0.2.1"
    host.node("leave")


def test_a_join_that_fails_late_names_the_cause_and_changes_nothing(site, host, untouched):
    host("sh", "-c", "busybox httpd -f -p 53 >/dev/null 2>&1 & echo $! >$OVS_RUNDIR/other.pid")
    eventually(lambda: host("ss", "-Hltn"))
    assert "cannot serve the cluster's names" in host.join(status=1)
    host.kill("other.pid")


def test_a_join_is_refused_before_it_changes_anything(site, host, untouched):
    assert "needs a token" in host.join(status=1, RYUSHIFT_TOKEN="")
    assert "the certificate names host-1" in host.join("--name", "host-2", status=2)
    assert "a node needs a certificate" in host.node("join", "https://192.0.2.100:8080", status=2)
    host("ip", "link", "add", "br0", "type", "bridge")
    assert "already has br0" in host.join(status=2)
    host("ip", "link", "delete", "br0")


def test_an_agent_may_act_only_as_the_node_that_its_certificate_names(site, host):
    assert as_node(site, "host-2", "/v1/agents/host-2/poll", body=POLL)[0] == 200
    assert as_node(site, "host-1", "/v1/agents/host-2/poll", body=POLL)[0] == 403
    assert as_node(site, "host-1", "/v1/compute/host-2/orders?session=x")[0] == 403
    assert site.rest("/v1/agents/host-2/poll", token="", body=POLL)[0] == 401


def test_a_certificate_reads_but_does_not_write(site, host):
    assert as_node(site, "host-2", "/v1/pods")[0] == 200
    assert as_node(site, "host-2", "/v1/pods", "-HOrigin: https://192.0.2.100:8080")[0] == 200
    assert as_node(site, "host-2", "/v1/pods", "-HOrigin: https://example.test")[0] == 403
    assert as_node(site, "host-2", "/v1/nodes/host-2", "-XDELETE")[0] == 401
    assert as_node(site, "host-2", "/v1/nodes/host-2/repair", "-XPOST")[0] == 401
    assert site.rest("/v1/pods", token="")[0] == 401
    assert "<title>" in site.rest("/", token="")[1]


def test_only_the_authority_can_make_a_node(site, host):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=host-2"
    site(
        *make.split(),
        "-keyout",
        "own.key",
        "-out",
        "own.crt",
        "-CA",
        "host-1.crt",
        "-CAkey",
        "host-1.key",
    )
    site("sh", "-c", "cat host-1.crt >>own.crt")
    assert as_node(site, "own", "/v1/pods")[0] == 0
    assert as_node(site, "controller", "/v1/pods")[0] == 0


def test_a_switch_may_be_only_the_node_that_its_certificate_names(site, host):
    def connect(certificate, target="ssl:192.0.2.100:6653"):
        files = (
            site.folder / name for name in (f"{certificate}.key", f"{certificate}.crt", "ca.crt")
        )
        host("ovs-vsctl", "del-controller", "host-2", "--", "set-ssl", *files)
        host("ovs-vsctl", "set-controller", "host-2", target)

    def is_programmed():
        return bool(host("ovs-ofctl", "--no-stats", "dump-flows", "host-2"))

    settings = "datapath_type=netdev", "fail_mode=secure"
    host("ovs-vsctl", "add-br", "host-2", "--", "set", "Bridge", "host-2", *settings)
    connect("host-1")
    eventually(
        lambda: "it claims host-2, but its certificate names 'host-1'" in site.log.read_text()
    )
    connect("host-2", "tcp:192.0.2.100:6653")
    eventually(lambda: "WRONG_VERSION_NUMBER" in site.log.read_text())
    host.attempt("openssl", "s_client", "-quiet", "-connect", "192.0.2.100:6653")
    eventually(lambda: "PEER_DID_NOT_RETURN_A_CERTIFICATE" in site.log.read_text())
    assert not is_programmed()
    connect("host-2")
    eventually(is_programmed)
    host("ovs-vsctl", "del-br", "host-2", "--", "del-ssl")


@pytest.mark.parametrize("option", ["--ofp-listen-host", "--wsapi-host"])
def test_listening_off_loopback_needs_tls(site, option):
    ports = "--wsapi-port=8081", "--ofp-tcp-listen-port=6654"
    home = str(site.folder / "plain")
    refusal = site(
        "ryushift", "controller", f"{option}=0.0.0.0", *ports, status=2, RYUSHIFT_HOME=home
    )
    assert f"{option} is off loopback, which needs TLS: give --ctl-cert" in refusal
