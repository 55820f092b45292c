"""The version of askahead."""

__version__ = "0.2.0"
