"""Detects what changed since the live model was trained, and decides whether to retrain."""
