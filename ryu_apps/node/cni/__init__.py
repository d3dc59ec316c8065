"""A Kubernetes node: its CNI plugin, the agent behind that, and its Open vSwitch."""
