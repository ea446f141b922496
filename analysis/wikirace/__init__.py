"""Searches for a chain of links. Each is a state machine that says what to ask, and is told."""
