"""Fills the templates. Whatever goes into one is escaped, as HTML or as Markdown."""

import functools
import math
from typing import Any

import jinja2

from askahead.common.escaping import for_markdown
from askahead.common.wording import counted, day_ranges
from askahead.records.drift_sentences import describe_drift, describe_finding
from askahead.records.evaluation import title_of
from askahead.records.gate_sentences import describe_failure, describe_failures, describe_slice
from askahead.records.label_audit import describe_reasons
from askahead.records.label_sentences import describe_remedies, describe_sign
from askahead.records.topic_sentences import describe_topics, topic_size

_LONGEST_NAME = 120


def render(template: str, **values: Any) -> str:
    return _environment(template.endswith(".md")).get_template(template).render(**values)


@functools.cache
def _environment(markdown: bool) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("askahead.reports"),
        autoescape=not markdown,
        finalize=for_markdown if markdown else None,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "number": "{:,}".format,
        "percent": "{:.1%}".format,
        "score": "{:.3f}".format,
        "signed": "{:+.3f}".format,
        "moment": "{:%Y-%m-%d %H:%M} UTC".format,
        "figure": _figure,
        "duration": _duration,
        "name": lambda text: text[:_LONGEST_NAME] + "…" * (len(text) > _LONGEST_NAME),
        "metric_title": title_of,
        "describe_drift": describe_drift,
        "describe_finding": describe_finding,
        "describe_failures": describe_failures,
        "describe_failure": describe_failure,
        "describe_slice": describe_slice,
        "describe_sign": describe_sign,
        "describe_remedies": describe_remedies,
        "describe_topics": describe_topics,
        "topic_size": topic_size,
        "day_ranges": day_ranges,
        "describe_reasons": describe_reasons,
        "counted": counted,
    }
    return templates


def _figure(value: float) -> str:
    if math.isnan(value):
        return "none"
    if value == 0:
        return "0"
    return f"{value:.1e}" if abs(value) < 0.0001 else f"{value:.4f}"


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7_200 else f"{seconds / 3_600:.1f} h"
