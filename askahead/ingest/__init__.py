"""Copies the spec's data and the server's log into a night's snapshot."""
