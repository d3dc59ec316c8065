"""Raw frames in and out of a lab endpoint's interface."""

import subprocess
import sys
import threading

from ryu.lib.packet import arp, ethernet, ipv4, packet, sctp, udp

from ryu_apps.lab.sctp import with_checksum
from tests.support.waiting import eventually

BROADCAST = "ff:ff:ff:ff:ff:ff"
_SCTP_TAG = 7

_PROGRAM = """
import socket, sys, threading
wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3))
wire.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
wire.bind((sys.argv[1], 0))

def listen():
    while True:
        frame, (_, _, direction, *_) = wire.recvfrom(65535)
        if direction != socket.PACKET_OUTGOING:
            print(frame.hex(), flush=True)

print("ready", flush=True)
threading.Thread(target=listen, daemon=True).start()
for line in sys.stdin:
    wire.send(bytes.fromhex(line))
"""


class Tap:
    """`frames` grows with what arrives on the interface, whatever its addresses."""

    def __init__(self, lab, endpoint, interface="eth0"):
        self.frames = []
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._process = lab.popen(endpoint, sys.executable, "-ISc", _PROGRAM, interface, **pipes)
        assert self._process.stdout.readline() == "ready\n"
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def _read(self):
        for line in self._process.stdout:
            self.frames.append(bytes.fromhex(line))

    def send(self, *frames):
        self._process.stdin.write("".join(frame.hex() + "\n" for frame in frames))
        self._process.stdin.flush()

    def holding(self, marker):
        return [frame for frame in self.frames if marker in frame]

    def awaits(self, marker, count=1):
        """The frames that hold `marker`, once there are `count` of them."""
        eventually(lambda: len(self.holding(marker)) >= count)
        return self.holding(marker)

    def layers(self, protocol):
        """That protocol's header in each frame that has one."""
        found = (packet.Packet(frame).get_protocol(protocol) for frame in list(self.frames))
        return [header for header in found if header]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.stdin.close()
        self._reader.join()
        self._process.stdout.close()
        self._process.wait()


class Host:
    """A pod's addresses, and the frames that it could send."""

    def __init__(self, ip, mac):
        self.ip, self.mac = ip, mac

    @staticmethod
    def mac_of(lab, endpoint, interface="eth0"):
        return lab.run(endpoint, "ip", "-brief", "link", "show", interface).stdout.split()[2]

    @classmethod
    def of(cls, lab, endpoint):
        return cls(lab.address(endpoint), cls.mac_of(lab, endpoint))

    def ip_frame(self, to, *layers, **header):
        macs = ethernet.ethernet(to.mac, self.mac, 0x0800)
        return _serialized(macs, ipv4.ipv4(src=self.ip, dst=to.ip, **header), *layers)

    def datagram(self, to, payload, port=9, source_port=40000, **header):
        return self.ip_frame(to, udp.udp(source_port, port), payload, proto=17, **header)

    def chunk(self, to, chunk, port, source_port):
        """An SCTP packet. Bytes stand for a DATA chunk."""
        chunk = sctp.chunk_data(payload_data=chunk) if isinstance(chunk, bytes) else chunk
        tag = 0 if isinstance(chunk, sctp.chunk_init) else _SCTP_TAG
        # Ryu's checksum is wrong, and Linux's conntrack checks it.
        whole = sctp.sctp(source_port, port, tag, chunks=[chunk]).serialize(b"", None)
        return self.ip_frame(to, with_checksum(bytes(whole)), proto=132)

    def chunks(self, to, marker, port, source_port):
        """An INIT and a DATA packet, which both hold the four bytes of `marker`."""
        init = sctp.chunk_init(init_tag=_SCTP_TAG, i_tsn=int.from_bytes(marker, "big"))
        return [self.chunk(to, one, port, source_port) for one in (init, marker)]

    def fragments(self, to, payload, port=9, identification=1, size=1400):
        whole = self.datagram(to, payload, port)[34:]
        return [
            self.ip_frame(
                to, whole[at : at + size], proto=17, identification=identification,
                offset=at // 8, flags=int(at + size < len(whole)),
            )
            for at in range(0, len(whole), size)
        ]  # fmt: skip

    def arp(self, target, opcode=arp.ARP_REQUEST):
        body = arp.arp_ip(opcode, self.mac, self.ip, "00:00:00:00:00:00", target)
        return _serialized(ethernet.ethernet(BROADCAST, self.mac, 0x0806), body)


def exchange(taps, ends, marker):
    """Whether a datagram to port 6000 passes, and whether its reply does. Port 7 is the control.

    `ends` are the client's and the server's: each itself, and the other as it addresses it.
    """
    passed = []
    for is_reply, (sender, receiver) in enumerate(ends):
        way = marker + (b"<" if is_reply else b">")
        for port, purpose in ((6000, b"test"), (7, b"control")):
            ports = (40000, port) if is_reply else (port, 40000)
            taps[is_reply].send(sender.datagram(receiver, way + purpose, *ports))
        taps[not is_reply].awaits(way + b"control")
        passed.append(bool(taps[not is_reply].holding(way + b"test")))
    return passed


def associate(taps, hosts, port, source_port):
    """Take a client and a server through SCTP's handshake, and send data both ways."""
    opening = sctp.chunk_init(init_tag=_SCTP_TAG), sctp.chunk_init_ack(init_tag=_SCTP_TAG)
    cookies = sctp.chunk_cookie_echo(cookie=b"cookie"), sctp.chunk_cookie_ack()
    for turn, chunk in enumerate((*opening, *cookies, b"asks", b"says")):
        is_reply = turn % 2
        ports = (source_port, port) if is_reply else (port, source_port)
        frame = hosts[is_reply].chunk(hosts[not is_reply], chunk, *ports)
        taps[is_reply].send(frame)
        taps[not is_reply].awaits(frame[34:50])  # its header, and its chunk's


def _serialized(*layers):
    frame = packet.Packet()
    for layer in layers:
        frame.add_protocol(layer)
    frame.serialize()
    return bytes(frame.data)
