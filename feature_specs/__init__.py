"""Commented example specs."""
