"""Pods and node links carry what their annotations, `--link` and `config()` say."""

from functools import partial

import pytest

from ryu_apps.errors import InvalidError
from ryu_apps.lab.launch import NewLab
from ryu_apps.lab.prompt import LabNet
from tests.support.rates import mbits

pytestmark = pytest.mark.usefixtures("lab_machine")


def manifest(kind, name, node=None, **annotations):
    prefix = {"link": "ryushift.io/{}"}
    keys = {
        prefix.get(key, "kubernetes.io/{}-bandwidth").format(key): annotations[key]
        for key in annotations
    }
    spec = {"nodeName": node} if node else {}
    return {
        "apiVersion": "v1",
        "kind": kind,
        "metadata": {"name": name, "annotations": keys},
        "spec": spec,
    }


PODS = {
    "apiVersion": "v1",
    "kind": "List",
    "items": [manifest("Pod", *one) for one in (("a", "node-1"), ("b", "node-1"), ("c", "node-2"))],
}


@pytest.fixture(scope="module")
def lab():
    with NewLab(PODS, link="tc,bw=2") as started:
        yield started


def rate(lab, source, destination):
    return mbits(
        partial(lab.popen, source), partial(lab.popen, destination), lab.address(destination)
    )


def near(limit):
    return pytest.approx(limit, rel=0.1)


def test_a_pods_limits_follow_its_annotations_and_outlast_its_switch(lab):
    lab.apply(manifest("Pod", "a", "node-1", ingress="1M", egress="3M"))
    assert (rate(lab, "b", "a"), rate(lab, "a", "b")) == (near(1), near(3))
    lab.stop_switch("node-1")
    lab.start_switch("node-1")
    assert (rate(lab, "b", "a"), rate(lab, "b", "c")) == (near(1), near(2))
    lab.apply(manifest("Pod", "a", "node-1"))
    assert min(rate(lab, "b", "a"), rate(lab, "a", "b")) > 10


def test_a_nodes_link_changes_live(lab):
    lab.apply(manifest("Node", "node-2", link="bw=1"))
    assert (rate(lab, "b", "c"), rate(lab, "c", "b")) == (near(1), near(1))
    net = LabNet(lab)
    net["node-2"].intf("eth0").config(bw=0.5)
    lab.apply(manifest("Pod", "b", "node-1") | {"metadata": {"name": "b", "labels": {"x": "y"}}})
    assert (rate(lab, "b", "c"), rate(lab, "c", "b")) == (near(1), near(0.5))
    lab.apply(manifest("Node", "node-2"))
    assert rate(lab, "c", "b") == near(2)
    with pytest.raises(InvalidError, match='unknown setting "enable_red"'):
        net["node-2"].intf("eth0").config(enable_red=True)
