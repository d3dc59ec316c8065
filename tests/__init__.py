"""A package, because one of Ryu's dependencies installs a `tests` that would otherwise win."""
