"""Facts about network addresses."""

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
"""The host names under which a machine reaches itself."""
