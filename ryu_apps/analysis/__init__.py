"""Answers questions about a cluster or a flow dump: trace, reach and explain."""
