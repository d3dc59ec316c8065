"""ryushift: OpenShift SDN and OVN logical networks on Open vSwitch, as a Ryu controller."""

__version__ = "0.1.0"
