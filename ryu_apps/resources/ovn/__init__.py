"""The kinds of OVN's logical networks: their types, and the checks that need no other resource."""
