"""Keeps credentials out of messages and logs, where a library's error might quote one."""

import os
import re

HIDDEN = "***"

_SECRET_NAME = re.compile(r"(SECRET|TOKEN|PASSWORD|_KEY|_KEY_ID|WEBHOOK_URL)$")
_SHORTEST_SECRET = 8  # hiding "test" would garble a message, and give it away too
_IN_A_URL = re.compile(
    r"(?<=://)[^\s/'\"]+(?=@)"
    r"|(?<=://)(?=[^\s/@:]+:(?!\d+/))[^\s'\"]+(?=@)"  # an AWS secret may hold a slash
    r"|(?<=[?&])(?i:[\w-]*(signature|credential|token|password))=[^\s&'\",]+"
)


def redacted(text: str) -> str:
    secrets = {
        line.strip()
        for name, value in os.environ.items()
        if _SECRET_NAME.search(name)
        for line in value.splitlines()
    }
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, HIDDEN)
    return _IN_A_URL.sub(HIDDEN, text)


def holds_credentials(url: str) -> bool:
    return bool(_IN_A_URL.search(url))
