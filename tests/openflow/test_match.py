import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ryu_apps.openflow.fields import REG
from ryu_apps.openflow.match import (
    ContradictionError,
    arp,
    ip,
    masked_range,
    match,
    match_text,
    tcp,
)

ports = st.integers(0, 65535)


@settings(derandomize=True, deadline=None)
@given(ports, ports, ports)
def test_masks_cover_exactly_their_range(first, last, port):
    for candidate in (port, first, last, first - 1, last + 1):
        hits = sum(candidate & mask == value for value, mask in masked_range(first, last))
        assert hits == (first <= candidate <= last)


def test_equal_matches_are_equal_values():
    assert tcp(nw_dst="10.0.0.9/8", in_port=3) == ip(in_port=3, nw_proto=6, nw_dst="10.0.0.0/8")
    assert ip(nw_dst="0.0.0.0/0") == ip()


def test_parts_of_one_register_make_one_condition():
    low, high = REG[3].bits(0, 1), REG[3].bits(16, 16)
    assert match_text(match(low.equals(1), high.equals(2))) == "reg3=0x20001/0xffff0001"


def test_text_is_spelled_as_in_a_dump():
    assert (
        match_text(tcp(nw_dst="10.128.0.0/14", tcp_dst=80)) == "tcp,nw_dst=10.128.0.0/14,tcp_dst=80"
    )


def test_contradictory_values_are_refused():
    with pytest.raises(ContradictionError, match="no packet has both ip and arp"):
        ip(*arp())
    with pytest.raises(ContradictionError):
        match(*ip(nw_dst="10.0.0.0/8"), nw_dst="11.0.0.1")
    assert match(*ip(nw_dst="10.0.0.0/8"), nw_dst="10.0.0.1") == ip(nw_dst="10.0.0.1")
