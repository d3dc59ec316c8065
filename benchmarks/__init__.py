"""Speed, measured on the real ryu-manager and a real Open vSwitch: `python -m benchmarks`."""
