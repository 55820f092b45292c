"""Finds the days whose labels cannot be trusted, before anything learns from them."""
