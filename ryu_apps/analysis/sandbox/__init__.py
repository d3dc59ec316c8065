"""A private Open vSwitch that holds copies of bridges, so that it can trace packets."""
