"""The askahead command."""
