"""br0: OpenShift SDN's table layout. `tables` declares it, and `br0` is its root emitter."""
