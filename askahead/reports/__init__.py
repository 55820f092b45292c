"""The HTML site, the Markdown summaries and the webhook's messages."""
