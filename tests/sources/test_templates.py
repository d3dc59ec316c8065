import pytest

from ryu_apps.errors import InvalidError
from tests.support.checkouts import deployment, loaded, policies, policy, run, workloads, write
from tests.support.checkouts import here as here
from tests.support.writing import manifests

pytestmark = pytest.mark.usefixtures("here")


def template(*objects, **parameters):
    return {
        "apiVersion": "template.openshift.io/v1",
        "kind": "Template",
        "metadata": {"name": "shop"},
        "labels": {"template": "shop"},
        "objects": list(objects),
        "parameters": [{"name": name, **rest} for name, rest in parameters.items()],
    }


SHOP = template(
    deployment("${NAME}", replicas="${{REPLICAS}}"),
    policy("${NAME}${SUFFIX}", ingress=[{"ports": [{"port": "${{PORT}}"}]}]),
    {"apiVersion": "v1", "kind": "Secret", "stringData": {"a": "${PASSWORD}", "b": "${TOKEN}"}},
    NAME={"value": "web"},
    SUFFIX={},
    REPLICAS={"value": 2},
    PORT={"value": "8080"},
    PASSWORD={"generate": "expression", "from": "[a-z]{16}", "required": True},
    TOKEN={"required": True},
)


def test_a_template_gives_its_objects_with_their_parameters():
    web, closed = manifests(SHOP).resources.values()
    assert (web.name, web.replicas, web.metadata.labels) == ("web", 2, {"template": "shop"})
    assert (closed.name, closed.spec.ingress[0].ports[0].port) == ("web", 8080)


def test_param_overrides_a_value():
    write({"shop.yaml": SHOP})
    found = loaded("shop.yaml", parameters=(("NAME", "api"), ("SUFFIX", "-in")), namespace="a")
    assert (workloads(found), policies(found)) == (["Deployment a/api"], ["a/api-in"])
    assert 'did you mean "NAME"?' in run("check", "shop.yaml", "--param", "NMAE=a", status=2)
    assert "NAME=VALUE" in run("check", "shop.yaml", "--param", "NAME", status=2)


@pytest.mark.parametrize("needy", [policy("${X}/a"), deployment("a", replicas="${{X}}")])
def test_a_required_parameter_is_asked_for_where_it_is_read(needy):
    with pytest.raises(InvalidError, match="X is required: give --param X=VALUE"):
        manifests(template(needy, X={"required": True}))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"objects": {"a": 1}}, "objects: expected a list"),
        ({"parameters": ["A"]}, r"parameters\[0\]: expected a mapping"),
        ({"objects": ["${A}" * 100], "parameters": [{"name": "A", "value": "a" * 10**6}]}, "MiB"),
    ],
)
def test_a_bad_template_is_refused(change, message):
    with pytest.raises(InvalidError, match=message):
        manifests(SHOP | change)
