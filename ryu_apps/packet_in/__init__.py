"""The few packets that reach the controller: neighbour resolution and ICMP errors."""
