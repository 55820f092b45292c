"""Erases people from, and masks private data in, what askahead has already stored."""
