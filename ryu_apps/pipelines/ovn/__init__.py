"""br-int: OVN's logical networks, in two steps.

`switches`, `acls`, `load_balancers`, `routers` and `nat` turn resources into logical flows, written
in OVN's notation. `translation` turns those into OpenFlow, `physical` joins them to ports and
tunnels, and `br_int` chooses what each node needs.
"""
