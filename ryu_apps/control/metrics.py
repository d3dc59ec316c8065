"""What `/metrics` counts."""

from prometheus_client import Counter, Histogram

_QUICK = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10.0)

COMMIT_SECONDS = Histogram(
    "ryushift_commit_seconds", "Time to make a revision durable, fsync included.", buckets=_QUICK
)
PUSH_SECONDS = Histogram(
    "ryushift_push_seconds",
    "Time from sending a change to its confirmation.",
    ["target"],
    buckets=_QUICK,
)
PUSH_FAILURES = Counter("ryushift_push_failures", "Changes that a node refused.", ["target"])
PACKET_INS = Counter("ryushift_packet_ins", "Packets sent to the controller.", ["action"])
HELD_PACKETS = Counter("ryushift_held_packets", "Packets that waited for ARP.", ["outcome"])
