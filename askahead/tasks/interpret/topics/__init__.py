"""Finds the topics in recent turns that no known intent covers."""
