"""Finds what is valid in a cluster's policies, and probably not what their author meant."""
