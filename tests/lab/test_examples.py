"""Every file of topologies/ and mininet/ runs."""

import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ryu_apps.home import search_path
from ryu_apps.lab import machine
from ryu_apps.lab.handle import Probe
from ryu_apps.lab.launch import NewLab
from ryu_apps.node import kernel
from tests.support.lab import ROOT, TOPOLOGIES

pytestmark = pytest.mark.usefixtures("lab_machine")

SCRIPTS = Path(sys.executable).parent
EXPERIMENTS = sorted(set((ROOT / "mininet").glob("*.py")) - {ROOT / "mininet/custom.py"})
EXPECTED = {
    "subnet.yaml": {Probe("red/web", "blue/db", 5432): True},
    "multitenant.yaml": {
        Probe("red/web", "red/db", 5432): True,
        Probe("green/web", "default/router", 80): True,
        Probe("red/web", "blue/db", 5432): False,
    },
    "networkpolicy.yaml": {
        Probe("red/web", "red/db", 5432): True,
        Probe("red/web", "blue/db", 5432): True,
        Probe("blue/web", "red/db", 5432): False,
    },
    "openshift-3.11.yaml": {
        Probe("10.130.9.153", "10.130.13.236", 8080): True,
        Probe("10.130.9.153", "172.30.0.44", 80): True,
        Probe("10.130.9.153", "172.30.0.1", 443): True,
        Probe("node-a", "10.130.13.234"): True,
    },
    "stock-mininet.yaml": {Probe("red/h1", "red/h2"): True, Probe("red/h1", "blue/h3"): False},
    "ovn.yaml": {
        Probe("vm1", "vm2"): True,
        Probe("vm1", "vm3"): True,
        Probe("vm4", "vm1", 80): True,
    },
    "ovn-gateway.yaml": {Probe("client", "outside"): True, Probe("outside", "203.0.113.101"): True},
    "ovn-tenants.yaml": {
        Probe("red-client", "10.0.0.100", 80): True,
        Probe("blue-client", "blue-web", 22): True,
        Probe("red-client", "red-web-1", 22): False,
    },
    "servers.yaml": {Probe("db", "10.1.0.10"): True},
    "shop.yaml": {
        Probe("customer", "node-1", 30080): True,
        Probe("shop/frontend-0", "svc/shop/api", 80): True,
        Probe("shop/api-0", "shop/db-0", 5432): True,
        Probe("monitoring/prometheus-0", "shop/db-1", 9100): True,
        Probe("monitoring/grafana-0", "shop/db-1", 9100): False,
        Probe("shop/frontend-0", "shop/db-0", 5432): False,
        Probe("shop/db-0", "payments", 443): False,
    },
}


def run(*command, input="", **env):
    environment = {**os.environ, "PATH": search_path(), **env}
    done = subprocess.run(
        command,
        input=input,
        env=environment,
        cwd=ROOT,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def outcomes(topology):
    opened = [probe for probe, passes in EXPECTED[topology.name].items() if passes]
    closed = [probe for probe, passes in EXPECTED[topology.name].items() if not passes]
    with NewLab(topology) as lab:
        answers = lab.probe_all(opened, 10) + lab.probe_all(closed, 0.5)
    return {probe: answer.outcome for probe, answer in zip(opened + closed, answers, strict=True)}


@pytest.fixture(scope="module")
def results(request, lab_machine):
    """The chosen files run three at a time, since a lab that starts is often waiting."""
    ours = (test for test in request.session.items if test.module is request.module)
    files = [test.callspec.params["file"] for test in ours if "results" in test.fixturenames]
    with ThreadPoolExecutor(3) as pool:
        yield {
            file: pool.submit(run, sys.executable, file)
            if file in EXPERIMENTS
            else pool.submit(outcomes, file)
            for file in files
        }


@pytest.mark.parametrize("file", sorted(TOPOLOGIES.iterdir()), ids=lambda file: file.name)
def test_a_topology_carries_the_traffic_that_it_describes(results, file):
    assert results[file].result() == {
        probe: "answered" if passes else "silent" for probe, passes in EXPECTED[file.name].items()
    }


@pytest.mark.parametrize("file", EXPERIMENTS, ids=lambda file: file.name)
def test_an_experiment_meets_its_own_assertions(results, file):
    assert results[file].result().strip()


def test_mn_runs_the_lab_from_our_custom_file():
    mn = "mn --custom mininet/custom.py --topo cluster,topologies/networkpolicy.yaml"
    command = machine.private("sh", "-c", f"ip link set lo up && {shlex.quote(str(SCRIPTS))}/{mn}")
    said = run(*command, input="pingall\nred/web ping -c1 -W10 blue/db\n")
    assert "red/web -> blue/db blue/web X" in said
    assert "1 received" in said


# The machine of someone who follows topologies/stock-mininet.yaml: one system-wide Open vSwitch.
STOCK_MACHINE = """
set -e
mount -t tmpfs tmpfs /run; mount -t sysfs sysfs /sys; mkdir /run/openvswitch; ip link set lo up
# mn would raise limits for the whole machine.
for limits in /proc/sys/fs /proc/sys/kernel /proc/sys/net/core /proc/sys/net/ipv4; do
    mount --bind -o ro $limits $limits
done
ovsdb-tool create /run/conf.db
ovsdb-server /run/conf.db --remote=punix:/run/openvswitch/db.sock --detach -vsyslog:off
ovs-vswitchd --disable-system --pidfile --detach -vsyslog:off 2>/dev/null
RYUSHIFT_TOPOLOGY=topologies/stock-mininet.yaml "$SCRIPTS/ryu-manager" ryu_apps.controller &
until curl -so /dev/null --noproxy '*' 127.0.0.1:8080/healthz; do sleep 0.05; done
cat > /run/commands <<'END'
sh until ovs-ofctl -O OpenFlow13 --names dump-flows s1 | grep -q s1-eth3; do sleep 0.05; done
py net.ping([h1, h2], timeout="10")
py net.ping([h1, h3], timeout="1")
sh "$SCRIPTS/ryushift" get mac-bindings
END
echo source /run/commands | "$SCRIPTS/mn" --topo single,3 --controller remote \
    --ipbase 10.128.0.2/14 --switch ovs,datapath=user,protocols=OpenFlow13
"""


@pytest.mark.skipif(not kernel.has_taps(), reason="OVS's netdev datapath needs /dev/net/tun")
def test_stock_mininet_works_against_ryu_manager(tmp_path):
    command = machine.private("sh", "-c", STOCK_MACHINE)
    said = run(*command, RYUSHIFT_HOME=str(tmp_path), HOME=str(tmp_path), SCRIPTS=str(SCRIPTS))
    assert "h1 -> h2" in said
    assert "h2 -> h1" in said
    assert "h1 -> X" in said
    assert "h3 -> X" in said
    assert "learned" in said
