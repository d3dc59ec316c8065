"""A node's nftables table: `skeleton` is the fixed part, and `rules` fills its sets and maps."""
