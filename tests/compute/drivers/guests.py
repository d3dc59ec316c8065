"""Guests as a node is told of them, and what they leave on a lab's node."""

from msgspec.structs import replace

from ryu_apps.compute.protocol import Guest, Interface
from ryu_apps.compute.resources.flavors import ImageSpec

ID = "5b0c8a52-7f0e-4d0b-9a57-0d6f3c1e2a44"
KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
AWKWARD = '$(reboot) `id` <b>&amp; "it\'s" ../x,y=z'
CARD = Interface("tap5b0c8a52-7f", ID, "web", "fa:16:3e:00:00:01", "10.1.0.9/24")


def guest(**fields) -> Guest:
    plain = Guest(ID, "web", "running", ImageSpec(), 128, ((0,),), (0,), interfaces=(CARD,))
    return replace(plain, **fields)


def folder(node, server=""):
    return f"/run/nodes/{node}/servers/{server}"


def volumes(lab, node):
    return lab.run(node, "ls", f"/run/nodes/{node}/volumes").stdout.split()


def traces(lab, *nodes):
    """The devices, switch ports and folders of servers there, and the lab's guest processes."""
    listing = 'ls "$1"; (ls /sys/class/net; ovs-vsctl list-ports br-int) | grep "^[tq]ap.*-"'
    found = [lab.run(node, "sh", "-c", listing, "sh", folder(node)).stdout for node in nodes]
    running = lab.run(nodes[0], "pgrep", "--list-name", "--runstates", "DRST", "sleep|qemu").stdout
    return [line for text in (*found, running) for line in text.splitlines()]
