"""Nova's kinds, and the values that they are made of."""
