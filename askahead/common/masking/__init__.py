"""Replaces card numbers, IBANs, email addresses and phone numbers with placeholders.

Patterns find the candidates. The libraries that check them are imported when first needed, and
none of them uses the network.
"""

from askahead.common.masking.masker import Masker, MaskKind

__all__ = ["MaskKind", "Masker"]
