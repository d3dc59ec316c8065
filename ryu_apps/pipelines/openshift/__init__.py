"""br0: OpenShift SDN's table layout. `tables` declares it, and `br0` puts the rules together."""
