"""The underlay: two nodes, a direct link, and a detour."""

from mininet.topo import Topo


class Triangle(Topo):
    def build(self):
        s1, s2, s3 = (self.addSwitch(f"s{number}") for number in (1, 2, 3))
        self.addLink(self.addHost("node-1"), s1, port2=1)
        self.addLink(self.addHost("node-2"), s2, port2=1)
        self.addLink(s1, s2, port1=2, port2=2)
        self.addLink(s1, s3, port1=3, port2=1)
        self.addLink(s2, s3, port1=3, port2=2)
