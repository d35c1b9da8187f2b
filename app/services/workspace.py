"""What a piece of work may use, in the serving process or in a worker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import TypeVar

from ..storage.folder import Folder

Result = TypeVar("Result")


class NeedsWorker(Exception):
    """The work has turned out too large for the serving process."""


class Progress:
    """The share of the work that is done. It is reported within one phase after another, and never falls."""

    def __init__(self, send: Callable[[float], None] | None = None) -> None:
        self._send, self._start, self._end, self._sent = send, 0.0, 0.0, 0.0

    def phase(self, end: float) -> None:
        self(1)
        self._start, self._end = self._end, end

    def __call__(self, share: float) -> None:
        done = round(self._start + min(share, 1) * (self._end - self._start), 2)
        if self._send and done > self._sent:
            self._sent = done
            self._send(done)


@dataclass(frozen=True)
class Workspace:
    folder: Folder
    max_json_bytes: int
    max_file_bytes: int
    data_roots: Sequence[Path] = ()
    dask_scheduler: str | None = None
    # The request's own folder. Work in the serving process has none.
    scratch: Path | None = None
    progress: Progress = field(default_factory=Progress)

    def own_folder(self) -> Path:
        if self.scratch is None:
            raise NeedsWorker
        return self.scratch

    def run_parts(
        self, tasks: Sequence[Callable[[], Result]], merge: Callable[[Result, Result], Result], stored: bool
    ) -> Result:
        """The engine of a `Source`: the cluster for parts on disk, if there is one."""
        if self.dask_scheduler and stored and len(tasks) > 1:
            from .cluster import run_on_cluster

            return run_on_cluster(self.dask_scheduler, tasks, merge, self.progress)

        def run(done: int, task: Callable[[], Result]) -> Result:
            self.progress(done / len(tasks))
            return task()

        return reduce(merge, map(run, range(len(tasks)), tasks))
