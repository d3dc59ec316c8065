"""Flows as values, their text and wire forms, and the conversation with a switch."""
