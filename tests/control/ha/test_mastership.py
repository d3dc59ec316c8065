from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from ryu_apps.analysis.sandbox.switch import Sandbox
from ryu_apps.control.ha import roles
from ryu_apps.control.ha.mastership import share_out
from ryu_apps.openflow import messages
from ryu_apps.openflow.channel import SocketChannel

SWITCHES = [f"node-{number}/br0" for number in range(12)]
CONTROLLERS = st.sampled_from("abcd")


def offered_by(controllers):
    return dict.fromkeys(SWITCHES, frozenset(controllers))


def moved(before, after):
    return {switch for switch in before if before[switch] != after[switch]}


def test_a_newcomer_takes_its_share_and_nothing_else_moves():
    two = share_out(offered_by("ab"), {})
    three = share_out(offered_by("abc"), two)
    assert Counter(three.values()) == {"a": 4, "b": 4, "c": 4}
    assert {three[switch] for switch in moved(two, three)} == {"c"}


def test_only_the_switches_of_one_that_leaves_move():
    three = share_out(offered_by("abc"), {})
    two = share_out(offered_by("bc"), three)
    assert Counter(two.values()) == {"b": 6, "c": 6}
    assert {three[switch] for switch in moved(three, two)} == {"a"}


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.dictionaries(st.sampled_from(SWITCHES), st.sets(CONTROLLERS, min_size=1)),
    st.dictionaries(st.sampled_from(SWITCHES), CONTROLLERS),
)
def test_every_switch_comes_to_rest_with_one_that_offers(offers, plan):
    for _ in SWITCHES:
        plan = share_out(offers, plan)
    assert share_out(offers, plan) == plan
    assert all(plan[switch] in able for switch, able in offers.items())


def test_a_switch_refuses_the_former_master_its_writes_and_its_return():
    def may_write(channel):
        return not channel.ask([messages.delete_flow(0, 1, messages.match_wire(()))])

    with Sandbox() as ovs:
        ovs.add_bridge("br0")
        former, present = (SocketChannel(str(ovs.folder / "br0.mgmt")) for _ in range(2))
        roles.stand_by(former)
        assert not may_write(former)
        early = roles.generation(former) + 5
        assert roles.take_over(former, early)
        assert may_write(former)
        assert roles.take_over(present, roles.generation(present) + 6)
        assert not may_write(former)
        assert not roles.take_over(former, early)
        assert may_write(present)
        former.close()
        present.close()
