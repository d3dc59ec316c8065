"""What the input says is never lost to what the simulator invents, and each guess is marked."""

from itertools import permutations

import pytest

from tests.support.writing import State, of

POD = of("Pod", "shop/web", spec={"nodeName": "big"}, status={"podIP": "10.129.4.7"})
NODE = of("Node", "big", spec={"podCIDR": "10.129.4.0/23"})
OTHER = of("Pod", "shop/db", spec={"nodeName": "big"})


@pytest.mark.parametrize("order", [*permutations([POD, NODE]), (OTHER, POD, NODE)])
def test_a_pod_keeps_its_address_whenever_its_node_arrives(order):
    state = State()
    for manifest in order:
        state.write(manifest)
    web = state.one("Pod", "shop/web")
    assert (web.ip, web.status.invented, web.status.reported_ip) == ("10.129.4.7", (), "")
    assert state.one("HostSubnet", "big").subnet == "10.129.4.0/23"


def test_a_pod_without_a_node_moves_to_the_one_whose_subnet_holds_its_address():
    state = State(of("Pod", "shop/web", status={"podIP": "10.129.4.7"}))
    web = state.one("Pod", "shop/web")
    assert (web.real_ip, web.status.invented) == ("10.129.4.7", ("nodeName", "podIP"))
    state.write(NODE)
    web = state.one("Pod", "shop/web")
    assert (web.node, web.ip, web.status.invented) == ("big", "10.129.4.7", ("nodeName",))


def test_only_what_was_invented_is_marked():
    state = State(NODE, OTHER, of("Pod", "shop/cart"))
    assert state.one("Pod", "shop/db").status.invented == ("podIP",)
    assert state.one("Pod", "shop/cart").status.invented == ("nodeName", "podIP")
    assert state.one("HostSubnet", "big").status.invented == ("hostIP",)
    assert not state.write(NODE, OTHER, of("Pod", "shop/cart"))
