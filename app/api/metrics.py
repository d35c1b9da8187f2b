"""Prometheus metrics. Labels come from fixed sets, never from a path or a model's name."""

import multiprocessing
import os
import shutil
from typing import Any

from prometheus_client import (
    CollectorRegistry,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
    multiprocess,
)

from ..services.service import Service

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE"}
_BUCKETS = (0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)


def remove_orphaned_folder() -> None:
    """The folder is the parent process's, which cannot remove it once it has been killed."""
    if (parent := multiprocessing.parent_process()) and not parent.is_alive() and SHARED_FOLDER in os.environ:
        shutil.rmtree(os.environ[SHARED_FOLDER], ignore_errors=True)


class Metrics:
    def __init__(self, service: Service) -> None:
        self._service, self._registry = service, CollectorRegistry()
        self._seconds = Histogram(
            "betahat_request_seconds",
            "The time that requests took. Its count is the number of requests.",
            ["method", "route", "status"],
            buckets=_BUCKETS,
            registry=self._registry,
        )
        self._series: dict[tuple[str, str, int], Any] = {}
        self._models, self._load, self._jobs = (
            Gauge(f"betahat_{name}", text, registry=self._registry, multiprocess_mode="mostrecent")
            for name, text in (
                ("models", "Model versions in the registry."),
                (
                    "worker_load",
                    "Requests that run in a worker or wait for one, in the process that answers.",
                ),
                ("jobs", "Jobs that are queued or running, in the process that answers."),
            )
        )
        ProcessCollector(registry=self._registry)

    def observe(self, method: str, route: str, status: int, seconds: float) -> None:
        labels = (method if method in _METHODS else "other", route, status)
        if labels not in self._series:
            self._series[labels] = self._seconds.labels(*labels).observe
        self._series[labels](seconds)

    def render(self) -> bytes:
        self._models.set(
            sum(len(family.versions) for family in self._service.registry.families.copy().values())
        )
        self._load.set(self._service.workers.load)
        self._jobs.set(len(self._service.jobs.running))
        if SHARED_FOLDER not in os.environ:
            return generate_latest(self._registry)
        return generate_latest(multiprocess.MultiProcessCollector(None))  # type: ignore[no-untyped-call]
