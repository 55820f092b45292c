"""What Prometheus is told. No label holds anything that a client chose."""

from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

_SECONDS = (0.001, 0.002, 0.003, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class PrometheusMetrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        ours: dict[str, Any] = {"namespace": "askahead", "registry": self.registry}
        self.requests = Counter("requests", "HTTP requests.", ["route", "status"], **ours)
        self.seconds = Histogram(
            "request_seconds", "Time to reply.", ["route"], buckets=_SECONDS, **ours
        )
        self.answers = Counter("answers", "Queries answered.", ["model", "version"], **ours)
        self.feedback = Counter("feedback", "Feedback taken.", ["model", "version"], **ours)
        self.live = Info("live", "The version that serves.", ["model"], **ours)
        self.behind = Gauge(
            "behind", "1 while the live version cannot be loaded.", ["model"], **ours
        )
        self.load_failures = Counter("load_failures", "Loads that failed.", ["model"], **ours)
        self.unlogged = Counter(
            "unlogged", "Answers that the database did not take.", ["model"], **ours
        )
