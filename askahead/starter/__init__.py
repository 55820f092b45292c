"""Drafts a first spec from a user's files, and generates the JSON Schema of all specs."""
