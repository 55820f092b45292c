"""One package for each task, and the lookup from a spec to its task."""
