"""What runs on a node: bridge set-up and the netfilter agent."""
