"""Reads and writes users' files, in every supported format."""
