"""Real guests, under software emulation, on real logical networks."""

import base64
import json
import os
import shutil

import pytest

from ryu_apps.node.kernel import has_taps
from tests.compute.drivers.guests import AWKWARD, KEY, folder, traces, volumes
from tests.support.logical import logical, port, switch
from tests.support.manifests import node, text
from tests.support.nova import Nova
from tests.support.user import unprivileged_user
from tests.support.waiting import eventually

BOOT_SECONDS = 120
CPUS = sorted(os.sched_getaffinity(0))
NETWORK = (switch("red", "10.1.0.0/24"), port("peer", "red", "node-2"))
TWO_CELLS = {"hw:numa_nodes": "2", "hw:cpu_policy": "dedicated", "hw:mem_page_size": "2MB"}
PAGES = [{"size": 2048, "count": 256}]
COUNT_BOOTS = "#!/bin/sh\necho >>/boots; echo boot $(wc -l </boots); poweroff -f"


@pytest.fixture(scope="module")
def lab(start_lab, built_image):
    cells = [{"cpus": cpus, "memory": 2048, "hugePages": PAGES} for cpus in ("1000", "1001,1002")]
    manifests = text(
        *map(node, ("node-1", "node-2")),
        *NETWORK,
        logical("ComputeNode", "node-1", cells=cells),
        logical("ComputeNode", "node-2", disabled=True),
        logical("Flavor", "small", vcpus=1, ram=128),
        logical(
            "Flavor", "big", vcpus=2, ram=192, disk=1, ephemeral=1, swap=8, extraSpecs=TWO_CELLS
        ),
        logical("KeyPair", "mine", publicKey=f"{KEY} {AWKWARD}"),
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RYUSHIFT_IMAGES", str(built_image.parent))
        patch.setenv("RYUSHIFT_KVM", "no")
        return start_lab(manifests)


@pytest.fixture
def nova(lab):
    """Every test ends by showing that deleting its servers leaves nothing."""
    yield (nova := Nova(lab.api))
    nova.remove(*(server["id"] for server in nova.ok("GET", "servers")["servers"]))
    assert traces(lab, "node-1") == []


def encoded(script):
    return base64.b64encode(script.encode()).decode()


def console_with(nova, server, words):
    eventually(lambda: words in nova.console(server), BOOT_SECONDS)
    return nova.console(server)


def vcpu_affinity(lab):
    """Of the one guest that runs."""
    script = "cat /proc/$(pgrep qemu-system)/task/*/status | grep -E '^(Name|Cpus_allowed_list)'"
    lines = lab.run("node-1", "sh", "-c", script).stdout.splitlines()
    values = [line.partition("\t")[2] for line in lines]
    return {name: cpus for name, cpus in zip(values[::2], values[1::2], strict=True) if "/" in name}


def test_a_guest_gets_its_address_by_dhcp_and_answers_from_another_node(lab, nova):
    script = "#!/bin/sh\ncat /proc/swaps /proc/mounts /sys/devices/system/node/online; echo END"
    options = {"key_name": "mine", "user_data": encoded(script), "metadata": {"note": AWKWARD}}
    server = nova.boot("vm", network="red", image="tiny-vm", flavor="big", **options)
    nova.wait(server, timeout=BOOT_SECONDS)
    console, address = console_with(nova, server, "END"), nova.address(server)

    assert f"eth0 has {address}/24 by DHCP" in console
    assert lab.pings("peer", "vm", timeout=10)
    page = lab.run("peer", "curl", "--silent", "--max-time", "20", address).stdout
    assert page == f"vm answers {lab.address('peer')}\n"

    assert f"authorized key: {KEY} {AWKWARD}\n" in console
    for seen in ("vda: root, 1024 MiB", "/dev/vdb /mnt ext4", "\n/dev/vdc ", "\n0-1\n"):
        assert seen in console

    files = [f"{folder('node-1', server)}/{name}.xml" for name in ("domain", "running")]
    for file in files:
        lab.run("node-1", "virt-xml-validate", file, check=True)
    claimed, running = (lab.run("node-1", "cat", file).stdout for file in files)
    assert 'cpuset="1000"' in claimed
    assert "hugepages" in claimed
    assert "hugepages" not in running
    assert bool(lab.run("node-1", "pgrep", "virt-qemu-run").stdout) == has_taps()
    pins = lab.api.get("/v1/servers/vm")["status"]["claim"]["cells"]
    assert vcpu_affinity(lab) == {
        f"CPU {vcpu}/TCG": str(CPUS[cpu % len(CPUS)]) for cell in pins for vcpu, cpu in cell["pins"]
    }


def test_a_volume_that_is_booted_from_keeps_its_data_for_the_next_server(lab, nova):
    def boot_from(**source):
        mapping = [{"boot_index": 0, "destination_type": "volume", **source}]
        options = {"block_device_mapping_v2": mapping, "user_data": encoded(COUNT_BOOTS)}
        server = nova.boot("vm", image="", flavor="small", **options)
        nova.wait(server, "SHUTOFF", timeout=BOOT_SECONDS)
        console = nova.console(server)
        nova.remove(server)
        return console

    assert "boot 1\n" in boot_from(source_type="image", uuid="tiny-vm", volume_size=1)
    [volume] = volumes(lab, "node-1")
    assert "boot 2\n" in boot_from(source_type="volume", uuid=volume, delete_on_termination=True)
    eventually(lambda: not volumes(lab, "node-1"))


def test_a_disk_with_no_kernel_boots_by_its_own_loader(lab, nova, tmp_path):
    # mov dx, COM1; mov al, "O"; out dx, al; mov al, "K"; out dx, al; cli; hlt
    loader = bytes.fromhex("baf803 b04f ee b04b ee fa f4").ljust(510, b"\0") + b"\x55\xaa"
    (disk := tmp_path / "disk").write_bytes(loader.ljust(1 << 20, b"\0"))
    lab.api.apply(logical("Image", "own", driver="qemu", disk=str(disk), diskFormat="raw"))
    server = nova.boot("vm", image="own", flavor="small")
    nova.wait(server, timeout=BOOT_SECONDS)
    assert console_with(nova, server, "OK").endswith("OK")


@pytest.mark.parametrize(
    ("kernel", "fault"),
    [("/no/such/kernel", "is not on this node"), (__file__, "qemu")],
    ids=["preparing", "starting"],
)
def test_a_build_that_fails_says_why_and_leaves_nothing(lab, nova, kernel, fault):
    lab.api.apply(logical("Image", "broken", driver="qemu", kernel=kernel))
    server = nova.boot("vm", network="red", image="broken", flavor="small")
    assert fault in nova.wait(server, "ERROR", timeout=BOOT_SECONDS)["fault"]["message"]
    assert traces(lab, "node-1") == []


def test_a_guest_that_is_deleted_as_it_starts_leaves_nothing(lab, nova):
    server = nova.boot("vm", network="red", image="tiny-vm", flavor="small")
    eventually(
        lambda: lab.api.get("/v1/servers/vm")["status"].get("step") in ("starting", "active")
    )
    nova.remove(server)
    assert traces(lab, "node-1") == []


def test_a_guest_runs_with_no_root_and_no_libvirt(lab_machine, built_image):
    server = logical("Server", "vm", image="tiny-vm", node="node-1", networks=[{"switch": "red"}])
    with unprivileged_user() as someone:
        shutil.copytree(built_image, someone.home / "tiny-vm", symlinks=True)
        someone.env |= {"RYUSHIFT_IMAGES": str(someone.home), "RYUSHIFT_LIBVIRT": "no"}
        someone("lab", "up", "-", input=text(node("node-1"), node("node-2"), *NETWORK, server))
        eventually(lambda: "active" in someone("get", "server", "vm", "-o", "json"))
        address = json.loads(someone("get", "logicalport", "vm", "-o", "json"))["spec"]["ip"]
        fetch = (
            "curl",
            "-sm5",
            "--retry",
            BOOT_SECONDS // 5,
            "--retry-delay",
            1,
            "--retry-all-errors",
        )
        assert someone("lab", "exec", "peer", "--", *fetch, address).startswith("vm answers")
