"""The bridges of Neutron's Open vSwitch agent: br-int, br-tun, and a provider network's."""
