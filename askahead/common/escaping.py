"""Escapes users' text for web pages, chat messages and Markdown."""

import html
import re

_LOOK_ALIKES = str.maketrans("<>[]", "\u2039\u203a\uff3b\uff3d")
_JOINER = "\u2060"  # an invisible character that breaks up a mention or a link


def look_alike(text: str) -> str:
    """Replace angle and square brackets with similar characters that are not markup.

    Evidently and Great Expectations put values into their pages without escaping them.
    """
    return text.translate(_LOOK_ALIKES)


def for_chat(text: str) -> str:
    """Escape text for Slack, as one line in which mentions and links have no effect."""
    inert = re.sub(r"(?<!\w)@|@(?=\D)|:(?=//)|www(?=\.)|\](?=\()", rf"\g<0>{_JOINER}", text)
    return html.escape(" ".join(inert.split()), quote=False)


def for_markdown(text: object) -> str:
    """Escape text as `for_chat` does, and escape Markdown's special characters too."""
    return re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", for_chat(str(text)))
