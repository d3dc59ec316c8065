"""Looking into a sandbox's bridges with OVS's own tools."""

import subprocess


def ofctl(ovs, *arguments, input=None):
    command = ["ovs-ofctl", "-O", "OpenFlow13", *arguments]
    done = subprocess.run(command, env=ovs.environment, input=input, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def dump(ovs, bridge):
    return sorted(ofctl(ovs, "--no-stats", "dump-flows", bridge).splitlines())
