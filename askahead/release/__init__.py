"""Judging a candidate, and keeping the versions that were judged."""
