import pytest
from msgspec.structs import replace

from ryu_apps.errors import InvalidError
from ryu_apps.resources.openshift.egress_network_policies import FirewallStatus
from ryu_apps.state.cluster import Draft
from tests.support.writing import State, network, of


def firewall(path, *targets):
    rules = [{"type": "Allow", "to": target} for target in targets]
    return of("EgressNetworkPolicy", path, spec={"egress": rules})


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({}, "needs either cidrSelector or dnsName"),
        ({"cidrSelector": "10.0.0.0/8", "dnsName": "a.test"}, "needs either"),
        ({"cidrSelector": "10.0.0.0"}, "cidrSelector: expected an IPv4 CIDR"),
        ({"dnsName": "*.example.test"}, "dnsName: expected"),
        ({"cidr": "10.0.0.0/8"}, "cidr: unknown field"),
    ],
)
def test_a_bad_rule_is_refused(target, message):
    with pytest.raises(InvalidError, match=message):
        State(firewall("red/out", target))


def test_resolved_addresses_are_the_controllers_and_outlast_a_change():
    forged = {"status": {"addresses": {"a.test": ["192.0.2.66"]}}}
    state = State(firewall("red/out", {"dnsName": "a.test"}, {"dnsName": "b.test"}) | forged)
    found = state.one("EgressNetworkPolicy", "red/out")
    assert found.status.addresses == {}
    resolved = {"a.test": ("192.0.2.1",), "b.test": ("192.0.2.2",)}
    state.edit(Draft.put, replace(found, status=FirewallStatus(addresses=resolved)))
    state.write(firewall("red/out", {"dnsName": "A.test."}) | forged)
    kept = state.one("EgressNetworkPolicy", "red/out").status.addresses
    assert kept == {"a.test": ("192.0.2.1",)}


@pytest.mark.parametrize(
    ("documents", "notice"),
    [
        ([firewall("red/a")], ""),
        ([firewall("default/a")], ""),
        ([network("subnet"), firewall("red/a")], "not enforced in subnet mode"),
        (
            [firewall("red/a"), firewall("red/b")],
            "all outside traffic is dropped, as a namespace may have one firewall only",
        ),
    ],
)
def test_a_firewall_that_will_not_do_what_it_says_gets_a_notice(documents, notice):
    assert State(*documents).notices.partition(":")[0] == notice
