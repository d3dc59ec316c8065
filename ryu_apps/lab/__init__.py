"""Nodes and pods as Mininet objects, in private namespaces."""
