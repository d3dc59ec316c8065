import json
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from ryu_apps.compute.drivers import config_drive
from ryu_apps.compute.drivers.domain import Domain, Drive, xml
from ryu_apps.compute.resources.servers import CellClaim
from tests.compute.drivers.guests import AWKWARD, ID, KEY, guest

EVERYTHING = Domain(
    guest(
        name=f"{AWKWARD}\n\x1b",
        cpus=((4,), (8, 9)),
        emulator_cpus=(5,),
        cells=(CellClaim(1, (0,), 32), CellClaim(3, (1,), 96, page_size=2048)),
        devices=("0000:3b:00.1",),
    ),
    drives=(Drive(Path("/a <b>/disk.root"), "root"), Drive(Path("/c"), "config", read_only=True)),
    console=Path("/console.log"),
    kernel=Path("/kernel"),
    cmdline=AWKWARD,
)


def attributes(path):
    return [element.attrib for element in ElementTree.fromstring(xml(EVERYTHING)).findall(path)]


@pytest.mark.parametrize(
    "domain",
    [EVERYTHING, Domain(guest(interfaces=()), (), Path("/log"), kvm=True)],
    ids=["everything", "nothing"],
)
def test_libvirt_accepts_the_xml(guest_programs, tmp_path, domain):
    (file := tmp_path / "domain.xml").write_text(xml(domain))
    for command in (["virt-xml-validate"], ["virsh", "--connect=test:///default", "define"]):
        done = subprocess.run([*command, file], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


def test_the_xml_holds_the_claim():
    assert attributes("cputune/*") == [
        {"vcpu": "0", "cpuset": "4"},
        {"vcpu": "1", "cpuset": "8,9"},
        {"cpuset": "5"},
    ]
    assert [one["nodeset"] for one in attributes("numatune/*")] == ["1,3", "1", "3"]
    assert attributes(".//page") == [{"size": "2048", "unit": "KiB", "nodeset": "1"}]
    assert [one["memory"] for one in attributes("cpu/numa/cell")] == ["32", "96"]
    assert attributes(".//hostdev/source/address") == [
        {"domain": "0x0000", "bus": "0x3b", "slot": "0x00", "function": "0x1"}
    ]


def test_text_stays_text_in_the_xml():
    root = ElementTree.fromstring(xml(EVERYTHING))
    assert (root.findtext("title").strip(), root.findtext("os/cmdline")) == (AWKWARD, AWKWARD)
    assert attributes(".//disk/source")[0] == {"file": "/a <b>/disk.root"}


def test_the_config_drive_holds_what_it_was_given():
    given = {"properties": {AWKWARD: AWKWARD}, "user_data": b"\0\xff"}
    files = config_drive.contents(guest(name="My Web", key_name="../k", public_key=KEY, **given))
    told = json.loads(files["openstack/latest/meta_data.json"])
    assert (told["uuid"], told["hostname"], told["meta"]) == (ID, "my-web", {AWKWARD: AWKWARD})
    assert told["public_keys"] == {"../k": KEY}
    assert files["openstack/latest/user_data"] == b"\0\xff"
