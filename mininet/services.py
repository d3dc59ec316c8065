"""A Service spreads connections over its pods, which see the client's own address."""

from collections import Counter
from pathlib import Path

from ryu_apps.lab.handle import Probe
from ryu_apps.lab.launch import NewLab

with NewLab(Path(__file__).parents[1] / "topologies/shop.yaml") as lab:
    print("By name:", lab.run("shop/frontend-0", "curl", "-s", "http://api", check=True).stdout)

    answers = lab.probe_all([Probe("shop/frontend-0", "svc/shop/api", port=80)] * 40, timeout=5)
    backends = Counter(answer.name for answer in answers)
    print("Forty connections:", dict(sorted(backends.items())))
    assert len(backends) > 1
    assert {answer.caller for answer in answers} == {lab.address("shop/frontend-0")}

    for node in ("node-1", "node-2", "node-3"):
        answer = lab.probe("customer", node, port=30080)
        print(f"NodePort on {node}: {answer.name} sees {answer.caller}")
        assert answer.caller == lab.address("customer")
