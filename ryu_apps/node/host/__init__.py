"""A real machine as a node: what `ryushift node` does."""
