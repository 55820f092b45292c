"""What changed since the live model was built, and whether that calls for a retrain."""
