"""Users' text for places that would read markup in it."""

import html
import re

_LOOK_ALIKES = str.maketrans("<>[]", "\u2039\u203a\uff3b\uff3d")
_JOINER = "\u2060"  # invisible, and it keeps a mention or an address from being one


def look_alike(text: str) -> str:
    """For Evidently and Great Expectations, which paste values into their pages as they are."""
    return text.translate(_LOOK_ALIKES)


def for_chat(text: str) -> str:
    """One line that names nobody and links nowhere, with Slack's three escapes."""
    inert = re.sub(r"(?<!\w)@|@(?=\D)|:(?=//)|www(?=\.)|\](?=\()", rf"\g<0>{_JOINER}", text)
    return html.escape(" ".join(inert.split()), quote=False)


def for_markdown(text: object) -> str:
    return re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", for_chat(str(text)))
