"""The server's Prometheus metrics, over all its workers. No label holds a client's value."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Metric,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from askahead.serving.team import Team

_LATENCY_BUCKETS = (0.001, 0.002, 0.003, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class PrometheusMetrics(Collector):
    def __init__(self, team: Team) -> None:
        self._team, self._registry = team, CollectorRegistry()
        common: dict[str, Any] = {"namespace": "askahead", "registry": self._registry}

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, ["model", *labels], **common)

        def gauge(name: str, meaning: str, *labels: str, over_workers: Any = "livemax") -> Gauge:
            labels = ("model", *labels)
            return Gauge(name, meaning, labels, multiprocess_mode=over_workers, **common)

        requests = Counter("requests", "HTTP requests received.", ["route", "status"], **common)
        seconds = Histogram(
            "request_seconds",
            "The time taken to answer an HTTP request, in seconds.",
            ["route"],
            buckets=_LATENCY_BUCKETS,
            **common,
        )
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)
        self.answers = counter("answers", "Queries answered.", "version")
        self.fixed = counter("fixed", "Answers that a reviewer's label gave.")
        self.fixes_behind = gauge("fixes_behind", "1 while reviewers' labels cannot be read.")
        self.feedback = counter("feedback", "Feedback received.", "version")
        self.live = gauge("live_info", "The version that is being served.", "version")
        self.behind = gauge("behind", "1 while the live version cannot be found or loaded.")
        self.memory = gauge("memory_info", "The memory that the live version reads.", "memory")
        self.memory_date = gauge(
            "memory_date_seconds",
            "The last day that this memory holds, as the Unix time of its midnight in UTC.",
            over_workers="livemin",
        )
        self.memory_behind = gauge(
            "memory_behind",
            "1 while the live version needs a memory, and the current one cannot be loaded.",
        )
        self.load_failures = counter("load_failures", "Failed attempts to load a version.")
        self.unknown_features = counter(
            "unknown_features", "Features sent that the model does not know."
        )
        self.partial_histories = counter(
            "partial_histories", "Histories looked up in the memory alone, with no database."
        )
        self.database_down = gauge("database_down", "1 while the database cannot be used.")
        self.unlogged = counter("unlogged", "Answers given while the log could not be written.")
        self.log_backlog = gauge(
            "log_backlog", "Answered requests that wait to be logged.", over_workers="livesum"
        )
        self.log_lost = counter("log_lost", "Answered requests that will never be logged.")

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests(route, status).inc()
        self._seconds(route).observe(seconds)

    def as_text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        folder = self._team.folder
        for metric in (MultiProcessCollector(None, folder) if folder else self._registry).collect():
            if metric.name.endswith("_info"):  # workers cannot remove a label, only set it to 0
                metric.samples = [sample for sample in metric.samples if sample.value]
            yield metric
        yield from self._of_processes()

    def _of_processes(self) -> list[Metric]:
        """The usual `process_` metrics, as if the workers were one process."""
        merged: dict[str, Metric] = {}
        for pid in self._team.pids:
            for metric in ProcessCollector(pid=partial(str, pid), registry=None).collect():
                if (first := merged.setdefault(metric.name, metric)) is not metric:
                    values = (first.samples[0].value, metric.samples[0].value)
                    value = min(values) if "start_time" in metric.name else sum(values)
                    first.samples[0] = first.samples[0]._replace(value=value)
        return list(merged.values())
