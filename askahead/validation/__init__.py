"""Checks a night's data with Great Expectations."""
