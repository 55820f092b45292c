"""Posts the outcomes that someone should know about to a Slack-compatible webhook."""

import logging
import os
from urllib.request import getproxies, proxy_bypass

import urllib3

from askahead.common.escaping import for_chat

URL_VARIABLE = "ASKAHEAD_WEBHOOK_URL"
"""The URL is a credential, so it is in no spec and no message."""

_LONGEST = 2_000  # characters
_SECONDS = 10
_WORTH_RETRYING = (429, 500, 502, 503, 504)


def announce(headline: str, details: str, report: str | None = None) -> str | None:
    """Post a message, if a webhook is set. Return a warning if that fails, and never raise."""
    if not (url := os.environ.get(URL_VARIABLE, "").strip()):
        return None
    logging.getLogger("urllib3").setLevel(logging.ERROR)  # it would log the URL on each retry
    lines = [for_chat(headline), for_chat(details[:_LONGEST])]
    lines += [f"Report: {report.replace('&', '&amp;').replace('<', '&lt;')}"] if report else []
    message = {"text": "\n".join(lines), "mrkdwn": False, "unfurl_links": False}
    retries = urllib3.Retry(
        total=2,
        read=0,  # the message may have arrived, and must not be posted twice
        allowed_methods=None,
        status_forcelist=_WORTH_RETRYING,
        backoff_factor=0.5,
        raise_on_status=False,
        respect_retry_after_header=False,
    )
    try:
        status = (
            _route_to(url)
            .request("POST", url, json=message, retries=retries, timeout=_SECONDS, redirect=False)
            .status
        )
    except urllib3.exceptions.HTTPError as error:
        return f"The webhook could not be reached ({type(error).__name__}). Check {URL_VARIABLE}."
    return None if status < 300 else f"The webhook answered {status}. Check {URL_VARIABLE}."


def _route_to(url: str) -> urllib3.PoolManager:
    target = urllib3.util.parse_url(url)
    proxy = not proxy_bypass(target.host or "") and getproxies().get(target.scheme or "")
    return urllib3.ProxyManager(proxy) if proxy else urllib3.PoolManager()
