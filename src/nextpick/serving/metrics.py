"""What Prometheus scrapes. No label holds a user's id."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess
from prometheus_client.metrics_core import GaugeMetricFamily
from prometheus_client.registry import Collector

from nextpick.core.recommender import Recommender

_SECONDS = (0.0005, 0.001, 0.002, 0.004, 0.007, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    """Each attribute takes its labels and gives a counter or a histogram. Looking one up anew is slow."""

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self.requests = self._counter("requests", "Requests answered.", "method", "route", "status")
        self.entries = self._counter("events", "Events and ratings stored, without retries.", "kind")
        self.lists = self._counter("lists", "Lists given out.", "route", "arm", "fallback")
        self.loads = self._counter("model_changes", "Changed model files.", "arm", "outcome")
        self.failures = self._counter("journal_failures", "Failed uses of the journal.", "action")
        latency = Histogram(
            "nextpick_request_seconds",
            "Time to answer.",
            ["route"],
            registry=self._registry,
            buckets=_SECONDS,
        )
        self.seconds = cache(latency.labels)

    def text(self, models: Mapping[str, Recommender]) -> bytes:
        """`models` are by arm. With several workers, the counts are those of all."""
        registry = self._registry
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            multiprocess.MultiProcessCollector(registry := CollectorRegistry())
        return generate_latest(registry) + generate_latest(_Models(models))

    def _counter(self, name: str, meaning: str, *labels: str) -> Callable[..., Counter]:
        return cache(Counter(f"nextpick_{name}", meaning, labels, registry=self._registry).labels)


class _Models(Collector):
    def __init__(self, models: Mapping[str, Recommender]) -> None:
        self._models = models

    def collect(self) -> Iterator[GaugeMetricFamily]:
        labels = ["arm", "model_id", "name", "trained_until"]
        info = GaugeMetricFamily("nextpick_model_info", "The models that answer.", labels=labels)
        for arm, model in self._models.items():
            info.add_metric([arm, model.model_id, model.settings.model, model.trained_until or ""], 1)
        yield info
