"""Servers boot as Nova's do: two that must not share a node, a pinned one, and one too many."""

import time
from pathlib import Path

from ryu_apps.lab.launch import NewLab

NOVA = "/compute/v2.1"


def boot(lab, name, network, flavor="1", **hints):
    """What `openstack server create --wait` does."""
    server = {"name": name, "imageRef": "namespace", "flavorRef": flavor}
    body = {"server": server | {"networks": [{"uuid": network}]}, "os:scheduler_hints": hints}
    path = f"{NOVA}/servers/{lab.api.post(f'{NOVA}/servers', body)['server']['id']}"
    while (server := lab.api.get(path)["server"])["status"] == "BUILD":
        time.sleep(0.01)
    outcome = server["OS-EXT-SRV-ATTR:host"] or server["fault"]["message"]
    print(f"{name} on {network} is {server['status']}: {outcome}", flush=True)
    return server


with NewLab(Path(__file__).parents[1] / "topologies/servers.yaml") as lab:
    apart = {"server_group": {"name": "apart", "policies": ["anti-affinity"]}}
    group = lab.api.post(f"{NOVA}/os-server-groups", apart)["server_group"]["id"]
    first, second = (boot(lab, name, "red", group=group) for name in ("web-1", "web-2"))
    assert first["hostId"] != second["hostId"]
    print(lab.run("web-1", "ping", "-c1", lab.address("web-2"), check=True).stdout, flush=True)

    boot(lab, "stranger", "blue")
    assert not lab.pings("stranger", "web-2")
    print("stranger cannot reach web-2\n", flush=True)

    boot(lab, "render", "red", flavor="gpu")
    print("Its claim:", lab.api.get("/v1/servers/render")["status"]["claim"], flush=True)
    assert boot(lab, "render-2", "red", flavor="gpu")["status"] == "ERROR"
