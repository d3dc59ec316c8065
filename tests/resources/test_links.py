"""Link settings and bandwidth annotations are read as Mininet and Kubernetes read them."""

import pytest

from ryu_apps.errors import InvalidError
from ryu_apps.resources.fields import FieldError
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.links import Shape, bandwidth, link_settings
from ryu_apps.sources.admission.admit import load
from ryu_apps.state.resource import Metadata


@pytest.mark.parametrize(
    "given",
    [
        "tc,bw=1.5,delay=100ms,loss=50",
        " bw = 1.5, delay=0.1s, loss=50%\n",
        {"bw": 1.5, "delay": "100000us", "loss": 50, "jitter": None},
    ],
)
def test_a_link_is_spelled_as_in_mininet(given):
    assert str(Shape(**link_settings("link", given))) == "bw=1.5,delay=100ms,loss=50"


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ("bw=10M", "bw: expected Mbit/s"),
        ("bw=-1", "bw: expected Mbit/s"),
        ("bw=nan", "bw: expected Mbit/s"),
        ("delay=5", "a time such as 5ms"),
        ("delay=5ms;reboot", "a time such as 5ms"),
        ("loss=101", "from 0 to 100"),
        ("dealy=5ms", 'did you mean "delay"'),
        ("bw=1,bw=2", "given twice"),
        ("fast", "settings such as"),
    ],
)
def test_a_wrong_setting_is_named(given, reason):
    with pytest.raises(FieldError, match=reason):
        link_settings("link", given)


@pytest.mark.parametrize(
    ("text", "mbits"),
    [("1M", 1), ("500k", 0.5), ("1Mi", 1.048576), ("1.5G", 1500), ("2e6", 2), ("1000000", 1)],
)
def test_a_pods_bandwidth_is_a_quantity(text, mbits):
    annotations = {"kubernetes.io/egress-bandwidth": text}
    assert bandwidth(Pod(metadata=Metadata(name="a", annotations=annotations))) == (0, mbits)


@pytest.mark.parametrize(
    ("kind", "annotation"),
    [
        ("Pod", "kubernetes.io/ingress-bandwidth: 10Mbps"),
        ("Pod", "kubernetes.io/egress-bandwidth: 10m"),
        ("Pod", "kubernetes.io/egress-bandwidth: '999'"),
        ("Node", "ryushift.io/link: bw=fast"),
    ],
)
def test_admission_refuses_a_limit_that_it_cannot_read(tmp_path, kind, annotation):
    file = tmp_path / "one.yaml"
    metadata = f"{{name: a, annotations: {{{annotation}}}}}"
    file.write_text(f"{{apiVersion: v1, kind: {kind}, metadata: {metadata}}}")
    with pytest.raises(InvalidError, match=annotation.partition(":")[0]):
        load([file])
