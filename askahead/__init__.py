"""Keeps a customer-service bot's intent models fresh."""

import os

__version__ = "0.1.0"

# ONNX Runtime, Great Expectations and Evidently report usage to their makers unless told not to,
# and the first of them must be told before it is imported.
os.environ.update(ORT_DISABLE_TELEMETRY="1", GX_ANALYTICS_ENABLED="false", DO_NOT_TRACK="1")
