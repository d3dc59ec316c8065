"""Compiles the cluster to flows. Pure: nothing here touches a switch, a socket or a clock."""
