"""An exception in the controller is logged, counted and shown, and never taken for success."""

from pathlib import Path

import pytest

from ryu_apps.errors import SwitchError, UnavailableError
from tests.support.absence import status
from tests.support.controller import RYU_MANAGER
from tests.support.manifests import pod, policy, text
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def lab(start_lab):
    pods = pod("red/web"), pod("red/db", ports=[80]), pod("blue/db", ports=[80])
    return start_lab(text(*pods), command=(*RYU_MANAGER, Path(__file__).with_name("faulty_app.py")))


def is_healthy(api):
    try:
        return api.get("/healthz")["status"] == "ok"
    except UnavailableError:
        return False


def failures(api, task):
    return (
        f'ryushift_task_failures_total{{task="{task}"}}' in api.request("GET", "/metrics").decode()
    )


def test_a_reconciler_that_raises_fails_the_write_and_the_health_check_until_it_recovers(lab):
    (fault := lab.controller.home / "push").touch()
    with pytest.raises(SwitchError, match=r"node-1/br0 is not in step.*broken push"):
        lab.api.apply(text(policy("red/deny", policyTypes=["Ingress"])))
    eventually(lambda: not is_healthy(lab.api))
    assert "broken push" in status(lab.api, "node-1")["error"]
    assert failures(lab.api, "reconciler")
    assert "Traceback" in lab.controller.log

    fault.unlink()
    eventually(lambda: is_healthy(lab.api) and not status(lab.api, "node-1")["error"])
    assert not lab.connects("red/web", "red/db", 80)
    lab.api.delete("/v1/networkpolicies/red/deny", wait=True)
    assert lab.connects("red/web", "red/db", 80)


def test_a_rule_that_raises_closes_its_owner_alone(lab):
    (lab.controller.home / "rule").touch()
    with pytest.raises(SwitchError, match=r"NetworkPolicy red/db .*broken rule"):
        lab.api.apply(text(policy("red/db", ingress=[{"ports": [{"port": 80}]}])))
    assert not lab.connects("blue/db", "red/db", 80)
    assert failures(lab.api, "compiling")
    lab.apply(text(pod("blue/web")))
    assert lab.connects("blue/web", "blue/db", 80)
    lab.api.delete("/v1/networkpolicies/red/db", wait=True)
    eventually(lambda: lab.connects("blue/db", "red/db", 80))
