"""OpenShift SDN's kinds: each one's type, and the checks that need no other resource."""
