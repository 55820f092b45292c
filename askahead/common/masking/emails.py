"""Finds email addresses, also percent-encoded in a URL."""

import functools
import re
from collections.abc import Iterator

from askahead.common.masking.context import Span

# Thai, Japanese, Chinese and Korean words touch an address with no space, so it ends where the
# script changes.
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_MARKS = r"\u0300-\u036f\u0900-\u0963\u0966-\u0dff"  # accents and vowel signs, which \w lacks
_LETTER = rf"(?:[^\W\d_{_UNSPACED}]|[{_MARKS}])"
_LABEL = rf"[^\W_][\w{_MARKS}-]{{0,62}}+"
_TOP_LEVEL = rf"xn--[a-z0-9]{{2,59}}|{_LETTER}{{2,24}}"
_DOMAIN = re.compile(
    rf"(?:@|%40|%2540)((?:{_LABEL}\.){{1,8}}(?:{_TOP_LEVEL})"
    rf"|(?:{_LABEL}\.){{1,8}}[{_UNSPACED}]{{2,8}})",
    re.I,
)
_LONGEST_LOCAL_PART = 128  # twice the standard's limit, for percent-encoding
_REVERSED_LOCAL_PART = re.compile(
    rf"(?:{_LETTER}|[\d_.+%'-])*(?:{_LETTER}|[\d_])|[\w{_UNSPACED}]+|\"[^\"@]+\""
)
_IMAGE_NAME = re.compile(r"\dx\.(?:png|jpe?g|gif|webp|svg)", re.I)  # logo@2x.png


def find_emails(text: str, name: str) -> Iterator[Span]:
    """Yields the span of each email address."""
    end = 0
    for domain in _DOMAIN.finditer(text):
        # Reading backwards from the @ takes linear time, unlike trying each word as a start.
        at = domain.start()
        local = _REVERSED_LOCAL_PART.match(text[max(at - _LONGEST_LOCAL_PART, end) : at][::-1])
        if local and not _IMAGE_NAME.fullmatch(domain[1]) and _is_mail_domain(domain[1]):
            end = domain.end()
            yield at - local.end(), end


@functools.lru_cache(maxsize=1024)
def _is_mail_domain(domain: str) -> bool:
    """Only the domain is checked, as an address with a typo before the @ still names a person."""
    from email_validator import EmailNotValidError, validate_email

    try:
        validate_email(f"a@{domain}", check_deliverability=False, test_environment=True)
    except EmailNotValidError:
        return False
    return True
