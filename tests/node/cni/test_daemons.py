"""`ryushift node switch`"""

import signal

import pytest

from ryu_apps.lab import machine
from tests.support.waiting import eventually


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_the_daemons_end_with_their_command_and_keep_their_database(site, ending):
    def vsctl(*arguments):
        return site.attempt("ovs-vsctl", "--timeout=60", *arguments, OVS_RUNDIR=ovs).stdout

    def start():
        command = "sh", "-c", 'echo $$ > pid; exec "$@"', "sh", "ryushift", "node", "switch"
        process = site.start(*command, *options, log=site.folder / "switch.log")
        eventually(lambda: not site.attempt("ovs-appctl", "version", OVS_RUNDIR=ovs).returncode, 60)
        return process

    def end(process):
        site("sh", "-c", f"kill -{int(ending)} $(cat pid)")
        process.wait()
        eventually(lambda: not site("find", ovs, "-name", "*.pid"))

    ovs, in_kernel = f"/run/{ending.name}/openvswitch", machine.on_kernel_datapath()
    options = [f"--run-folder=/run/{ending.name}", *["--datapath=userspace"] * (not in_kernel)]
    first = start()
    vsctl("set", "Open_vSwitch", ".", "external_ids:mark=kept")
    assert ("system" in vsctl("get", "Open_vSwitch", ".", "datapath_types")) == in_kernel
    assert "already runs" in site("ryushift", "node", "switch", *options, status=2)
    end(first)
    second = start()
    assert vsctl("get", "Open_vSwitch", ".", "external_ids:mark") == "kept\n"
    end(second)
