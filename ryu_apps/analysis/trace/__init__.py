"""Where a packet goes and why, answered by Open vSwitch's own tracer."""
