"""The server's Prometheus metrics. No label holds a value that a client chose."""

from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

_LATENCY_BUCKETS = (0.001, 0.002, 0.003, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class PrometheusMetrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        common: dict[str, Any] = {"namespace": "askahead", "registry": self.registry}
        self.requests = Counter(
            "requests", "HTTP requests received.", ["route", "status"], **common
        )
        self.seconds = Histogram(
            "request_seconds",
            "The time taken to answer an HTTP request, in seconds.",
            ["route"],
            buckets=_LATENCY_BUCKETS,
            **common,
        )
        self.answers = Counter("answers", "Queries answered.", ["model", "version"], **common)
        self.fixed = Counter("fixed", "Answers that a reviewer's label gave.", ["model"], **common)
        self.fixes_behind = Gauge(
            "fixes_behind", "1 while reviewers' labels cannot be read.", ["model"], **common
        )
        self.feedback = Counter("feedback", "Feedback received.", ["model", "version"], **common)
        self.live = Info("live", "The version that is being served.", ["model"], **common)
        self.behind = Gauge(
            "behind",
            "1 while the live version cannot be loaded and an older one is served.",
            ["model"],
            **common,
        )
        self.memory = Info("memory", "The memory that the live version reads.", ["model"], **common)
        self.memory_date = Gauge(
            "memory_date_seconds",
            "The last day that this memory holds, as the Unix time of its midnight in UTC.",
            ["model"],
            **common,
        )
        self.memory_behind = Gauge(
            "memory_behind",
            "1 while the live version needs a memory, and the current one cannot be loaded.",
            ["model"],
            **common,
        )
        self.load_failures = Counter(
            "load_failures", "Failed attempts to load a version.", ["model"], **common
        )
        self.unknown_features = Counter(
            "unknown_features", "Features sent that the model does not know.", ["model"], **common
        )
        self.partial_histories = Counter(
            "partial_histories",
            "Histories looked up in the memory alone, with no database.",
            ["model"],
            **common,
        )
        self.unlogged = Counter(
            "unlogged", "Answers that could not be written to the log.", ["model"], **common
        )
