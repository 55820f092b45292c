"""The interfaces that a task implements."""
