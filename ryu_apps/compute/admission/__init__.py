"""Admits Nova's kinds."""
