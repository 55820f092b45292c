"""Runs an exported SAM-BERT, without torch."""
