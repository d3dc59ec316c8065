"""Servers: where each goes, and the steps of its build. Nothing here does any I/O."""
