"""Small helpers that know nothing about the rest of askahead."""
