"""Warm worker processes. One that dies, runs too long or is cancelled fails one request and is replaced."""

import asyncio
import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from ..errors import Busy, Invalid, Unavailable
from .worker_loop import Task, serve
from .workspace import Workspace

__all__ = ["Task", "Workers", "interrupted"]


def interrupted() -> Unavailable:
    return Unavailable(
        "interrupted", "The server stopped during this work, and nothing was stored. Send it again."
    )


def _died() -> Unavailable:
    return Unavailable(
        "worker_died", "The worker process died, perhaps for lack of memory. Nothing was stored. Try again."
    )


class _NotBegun(Exception):
    """The worker died before it had taken the task."""


class Workers:
    def __init__(self, count: int, threads: int, max_queue: int, max_seconds: float) -> None:
        self.capacity, self.max_seconds = count + max_queue, max_seconds
        self.load, self.is_stopped = 0, False
        self._all = [_Worker(threads) for _ in range(count)]
        self._busy: set[_Worker] = set()
        # The worker that was last used has the warmest caches.
        self._idle: asyncio.LifoQueue[_Worker] = asyncio.LifoQueue()
        for worker in self._all:
            self._idle.put_nowait(worker)
        self._threads = ThreadPoolExecutor(count, "betahat-worker")

    def warm(self) -> None:
        """Starts each idle worker that is not running."""
        for worker in () if self.is_stopped else set(self._all) - self._busy:
            worker.revive()

    def check_room(self) -> None:
        if self.load >= self.capacity:
            raise Busy(
                "busy",
                f"{self.load} fits and other large requests are running or waiting. Try again shortly.",
            )

    @contextmanager
    def place(self) -> Iterator[None]:
        """A place in the bounded queue, which whoever calls `run` must hold."""
        self.check_room()
        self.load += 1
        try:
            yield
        finally:
            self.load -= 1

    async def run(
        self,
        task: Task,
        workspace: Workspace,
        *arguments: Any,
        progress: Callable[[float], None] | None = None,
    ) -> Any:
        worker = await self._idle.get()
        self._busy.add(worker)
        try:
            call = (task, workspace, arguments)
            # A worker that died at rest may pass for alive a little longer. That is not this request's loss.
            with suppress(_NotBegun):
                return await self._run_on(worker, call, progress)
            try:
                return await self._run_on(worker, call, progress)
            except _NotBegun:
                raise _died() from None
        finally:
            self._busy.remove(worker)
            self._idle.put_nowait(worker)

    def stop(self) -> None:
        """Fails all work that runs or waits."""
        self.is_stopped = True
        for worker in self._all:
            worker.kill()

    def close(self) -> None:
        self.stop()
        self._threads.shutdown()
        for worker in self._all:
            worker.bury()

    async def _run_on(
        self, worker: "_Worker", call: tuple[Any, ...], progress: Callable[[float], None] | None
    ) -> Any:
        if self.is_stopped:
            raise interrupted()
        worker.revive()
        answer = asyncio.get_running_loop().run_in_executor(self._threads, worker.ask, call, progress)
        try:
            finished, _ = await asyncio.wait([answer], timeout=self.max_seconds)
        finally:
            if not answer.done():
                worker.kill()
                await asyncio.wait([answer])
                # It may have answered just before the kill, and would pass for alive a little longer.
                worker.bury()
        if not finished:
            raise Invalid(
                "too_much_work",
                f"The work was stopped after {self.max_seconds:g} seconds. Ask for fewer folds, alphas or "
                "features, or have BETAHAT_MAX_FIT_SECONDS raised.",
            )
        succeeded, outcome = answer.result()
        if not succeeded:
            raise interrupted() if self.is_stopped else outcome
        return outcome


class _Worker:
    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._process: Any = None

    def revive(self) -> None:
        if self._process is None or not self._process.is_alive():
            context = multiprocessing.get_context("spawn")
            self._pipe, far_end = context.Pipe()
            self._process = context.Process(
                target=serve, args=(far_end, self._threads), name="betahat-worker", daemon=True
            )
            self._process.start()
            far_end.close()

    def ask(self, call: tuple[Any, ...], progress: Callable[[float], None] | None) -> tuple[bool, Any]:
        """Whether the task succeeded, and its result or its error."""
        failure: Exception = _NotBegun()
        try:
            self._pipe.send((*call, progress is not None))
            while isinstance(answer := self._pipe.recv(), float):
                failure = _died()
                if progress is not None:
                    progress(answer)
        except (EOFError, OSError):
            self.bury()
            return False, failure
        return answer[0], answer[1]

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()

    def bury(self) -> None:
        """Blocks while the system frees the process's memory."""
        self.kill()
        if self._process is not None:
            self._process.join()
