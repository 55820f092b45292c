"""The work of each component. A module's `run` is the one call that its component makes."""
