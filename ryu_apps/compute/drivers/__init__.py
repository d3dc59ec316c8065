"""Servers on a node: their agent, the two drivers, and what those are built from."""
