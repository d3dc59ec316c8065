"""OVN's br-int, and ours.

`tables` tells the generations apart. In today's releases `physical` and `stages` find each table
by its flows. `network` rebuilds the logical network, `origins` leads from a flow to its logical
flow, and `drops` from a drop to the flow that decided it.
"""
