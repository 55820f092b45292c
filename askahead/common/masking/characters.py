"""Maps the many ways to type a digit, a space or a dash to ASCII, so that patterns stay short."""

import functools
import unicodedata

_SPACES = (
    "\t\n\r\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f"
    "\u205f\u3000"
)
_INVISIBLE = "\u00ad\u061c\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\ufeff"
_DASHES = "\u2010\u2011\u2012\u2013\u2014\u2015\u2212\u30fc"
_FULL_WIDTH_OFFSET = 0xFEE0


def to_ascii(text: str) -> str:
    """Returns the text with ASCII digits, spaces and dashes. Each character keeps its position."""
    if text.isascii():
        return text.replace("\n", " ").replace("\r", " ").replace("\t", " ")
    return text.translate(_replacements())


def spellings_of(characters: str) -> str:
    """Returns the inside of a regex character class for all that `to_ascii` maps to these."""
    others = [chr(code) for code, plain in _replacements().items() if plain in characters]
    return (characters + "".join(others)).replace("-", r"\-")


@functools.cache
def _replacements() -> dict[int, str]:
    table = {code + _FULL_WIDTH_OFFSET: chr(code) for code in range(ord("!"), ord("~") + 1)}
    for character in filter(str.isdecimal, map(chr, range(0x80, 0x10000))):
        table[ord(character)] = str(unicodedata.decimal(character))
    table |= dict.fromkeys(map(ord, _SPACES + _INVISIBLE), " ")
    return table | dict.fromkeys(map(ord, _DASHES), "-") | {ord("\u066b"): "."}
