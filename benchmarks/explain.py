"""`explain` on a dump of 50,000 flows, as a whole process."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import count, islice
from pathlib import Path

from benchmarks.commands import ryushift
from benchmarks.figures import Figure, repeated
from ryu_apps.state.addresses import derived_mac, ip_number, ip_text, mac_number

FLOWS = 50_000
RUNS = 3


def _openshift() -> Iterator[tuple[int, str]]:
    """Upstream's flows for pods, nodes and NetworkPolicy, none of them repeated."""
    yield 30, "priority=200,ip,nw_dst=10.128.0.0/14 actions=goto_table:70"
    yield 0, "priority=100,ip actions=goto_table:20"
    yield 21, "priority=0 actions=goto_table:30"
    for number in count(2):
        pod, vnid, port = ip_text(ip_number("10.128.0.0") + number), hex(number * 97), number + 1
        source = f"load:{vnid}->NXM_NX_REG0[],goto_table:21"
        target = f"load:{vnid}->NXM_NX_REG1[],load:{port:#x}->NXM_NX_REG2[],goto_table:80"
        yield 20, f"priority=100,ip,in_port={port},nw_src={pod} actions={source}"
        yield 40, f"priority=100,arp,arp_tpa={pod} actions=output:{port}"
        yield 70, f"priority=100,ip,nw_dst={pod} actions={target}"
        for peer in range(7):
            match = f"tcp,reg1={vnid},nw_src=10.128.0.{peer + 2},nw_dst={pod},tp_dst={8000 + peer}"
            yield 80, f"priority=150,{match} actions=output:NXM_NX_REG2[]"


def _ovn() -> Iterator[tuple[int, str]]:
    """OVN's flows for logical ports, 250 to a switch."""
    yield 0, "priority=100,in_port=1 actions=load:0x1->OXM_OF_METADATA[],resubmit(,16)"
    for number in count():
        ip = ip_text(ip_number("10.0.0.0") + number)
        mac, key, switch = derived_mac(ip), hex(number % 250 + 1), hex(number // 250 + 1)
        answer = (
            f"move:NXM_OF_ETH_SRC[]->NXM_OF_ETH_DST[],mod_dl_src:{mac},load:0x2->NXM_OF_ARP_OP[],"
            f"move:NXM_NX_ARP_SHA[]->NXM_NX_ARP_THA[],load:{mac_number(mac):#x}->NXM_NX_ARP_SHA[],"
            f"move:NXM_OF_ARP_SPA[]->NXM_OF_ARP_TPA[],load:{ip_number(ip):#x}->NXM_OF_ARP_SPA[],"
            "move:NXM_NX_REG14[]->NXM_NX_REG15[],load:0x1->NXM_NX_REG10[0],resubmit(,32)"
        )
        own, lookup = f"reg14={key},metadata={switch},dl_src={mac}", f"load:{key}->NXM_NX_REG15[]"
        yield 16, f"priority=50,{own} actions=resubmit(,17)"
        yield 17, f"priority=90,ip,{own},nw_src={ip} actions=resubmit(,18)"
        yield 26, f"priority=50,arp,metadata={switch},arp_tpa={ip},arp_op=1 actions={answer}"
        yield 29, f"priority=50,metadata={switch},dl_dst={mac} actions={lookup},resubmit(,32)"
        yield 56, f"priority=50,reg15={key},metadata={switch},dl_dst={mac} actions=resubmit(,64)"


def _dump(flows: Iterator[tuple[int, str]]) -> str:
    return "".join(
        f" cookie={number:#x}, duration={number / 7:.3f}s, table={table}, n_packets={number},"
        f" n_bytes={number * 98}, {flow}\n"
        for number, (table, flow) in enumerate(sorted(islice(flows, FLOWS)))
    )


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        openshift, ovn = Path(folder, "br0"), Path(folder, "br-int")
        openshift.write_text(_dump(_openshift()))
        ovn.write_text(_dump(_ovn()))
        question = "--from", "10.128.0.2", "--to", "10.128.0.3", "--port", "8000"
        for name, arguments, target in (
            ("explain OpenShift's", (openshift,), 5),
            ("explain OVN's", (ovn,), 5),
            ("explain OVN's, as JSON", (ovn, "-o", "json"), 5),
            ("trace a packet through OpenShift's", (openshift, *question), None),
        ):
            yield Figure(
                name, repeated(partial(ryushift, "explain", *arguments), RUNS), target, "s"
            )
