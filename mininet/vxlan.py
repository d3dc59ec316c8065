"""Between nodes, a tenant's VNID travels as the VXLAN tunnel id. See it on the wire."""

from pathlib import Path

from ryu_apps.lab.launch import NewLab

with NewLab(Path(__file__).parents[1] / "topologies/multitenant.yaml") as lab:
    for tenant in ("red", "blue"):
        with lab.capture("node-2") as underlay:
            assert lab.connects(f"{tenant}/web", f"{tenant}/db", port=5432, timeout=5)
            frame = next(one.data for one in underlay.frames(5) if b"GET /" in one.data)
        header = frame[42:50]
        tunnel_id = int.from_bytes(header[4:7], "big")
        [found] = lab.api.get("/v1/vnids", namespace=tenant)["items"]
        print(f"{tenant} has VNID {found['vnid']}; the header {header.hex(' ')} says {tunnel_id}")
        assert tunnel_id == found["vnid"]
