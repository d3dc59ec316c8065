#!/usr/bin/python3 -IS
"""ryushift's CNI plugin: hands each call to the node's agent, and prints its answer.

The agent copies this file to the node, where the node's own Python runs it. Importing `json` or
`socket` would double its time, so the usual call uses only what is built into the interpreter.

It sends the `VARIABLES`, each ended by a NUL, and then the configuration. The pod's network
namespace goes along as a file descriptor, so the agent needs none of the runtime's mounts. The
answer is one byte of exit status, and then the output.
"""

import _socket
import posix
import sys
import time

SOCKET = "/run/ryushift/cni.sock"
VERSIONS = ("0.3.0", "0.3.1", "0.4.0", "1.0.0")
VARIABLES = ("CNI_COMMAND", "CNI_CONTAINERID", "CNI_NETNS", "CNI_IFNAME", "CNI_ARGS")
TRY_AGAIN_LATER = 11
_RESTART_SECONDS = 5
"""How long it waits for an agent that is restarting. The kubelet's own retry would take longer."""
_ANSWER_SECONDS = 90


def main() -> int:
    values = [posix.environ.get(name.encode(), b"") for name in VARIABLES]
    if not values[0]:
        print("ryushift's CNI plugin, for CNI", ", ".join(VERSIONS), file=sys.stderr)
        return 0
    configuration = sys.stdin.buffer.read()
    if values[0] == b"VERSION":
        return _print(configuration, 0, supportedVersions=VERSIONS)
    try:
        answer = _ask(b"\0".join([*values, configuration]), values[2])
    except OSError as error:
        message = f"ryushift's agent does not answer at {SOCKET}: {error.strerror or error}"
        details = "see this node's ryushift-agent pod"
        return _print(configuration, 1, code=TRY_AGAIN_LATER, msg=message, details=details)
    sys.stdout.buffer.write(answer[1:])
    return answer[0]


def _ask(request: bytes, netns: bytes) -> bytes:
    try:
        descriptor = posix.open(netns, posix.O_RDONLY | posix.O_NONBLOCK).to_bytes(4, sys.byteorder)
    except OSError:  # DEL does without, and the agent words the error of the others
        descriptor = b""
    agent = _connect()
    agent.sendmsg([request[:1]], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor)])
    agent.sendall(request[1:])
    agent.shutdown(_socket.SHUT_WR)
    if answer := b"".join(iter(lambda: agent.recv(1 << 16), b"")):
        return answer
    raise ConnectionError("it closed the connection")


def _connect() -> _socket.socket:
    agent, deadline = _socket.socket(_socket.AF_UNIX), time.monotonic() + _RESTART_SECONDS
    while agent.connect_ex(SOCKET):
        if time.monotonic() > deadline:
            agent.connect(SOCKET)  # to raise the error
            break
        time.sleep(0.05)
    agent.settimeout(_ANSWER_SECONDS)
    return agent


def _print(configuration: bytes, status: int, **fields: object) -> int:
    import json

    try:
        version = json.loads(configuration)["cniVersion"]
    except (ValueError, LookupError, TypeError):
        version = VERSIONS[-1]
    print(json.dumps({"cniVersion": version, **fields}))
    return status


if __name__ == "__main__":
    exit_status = main()
    sys.stdout.flush()
    posix._exit(exit_status)  # taking the interpreter apart would cost a millisecond
