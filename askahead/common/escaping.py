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
    return html.escape(_inert(text), quote=False)


def for_markdown(text: object) -> str:
    """Escape text as one line of Markdown in which mentions, links and HTML have no effect.

    It is read in terminals too, so `<`, `>` and `&` stay as they are where they cannot be markup.
    """
    line = re.sub(r"&(?=#?\w+;)|<(?! )", lambda found: html.escape(found[0]), _inert(str(text)))
    return re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^>(?=.)", r"\\\g<0>", line)


def _inert(text: str) -> str:
    inert = re.sub(r"(?<!\w)@|@(?=\D)|:(?=//)|www(?=\.)|\](?=\()", rf"\g<0>{_JOINER}", text)
    return " ".join(inert.split())
