"""Facts about writing systems."""

UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
"""The ranges of Thai, kana and Chinese characters, for use inside a regular expression's `[]`.
These scripts put no spaces between words."""
