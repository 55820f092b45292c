"""Runs an exported model, and computes its metrics."""
