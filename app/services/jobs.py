"""Fits that go on after their request has been answered."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

import orjson

from ..errors import NotFound, Unavailable, quote
from ..problems import problem_of
from ..storage.catalog import Request
from ..storage.files import new_id
from ..storage.job_store import JobStore
from ..storage.preconditions import Precondition
from .registry import Registry
from .workers import interrupted

# Takes the job's id and where to report progress. Storing its model is what makes the job succeed.
Work = Callable[[str, Callable[[float], None]], Awaitable[object]]
INTERRUPTED = orjson.dumps(problem_of(interrupted()))


class Jobs:
    def __init__(self, store: JobStore, owner: str, registry: Registry) -> None:
        self.store, self.owner, self.registry = store, owner, registry
        self.running: dict[str, asyncio.Task[None]] = {}
        self._progress: dict[str, float] = {}
        self._call = store.database.call

    async def open(self, request: Request | None) -> tuple[str, bool]:
        """The job's id, and whether it is yet to be started."""
        job = new_id()
        try:
            earlier = await self._call(self.store.open, job, self.owner, request)
        except Unavailable as error:
            # The commit may have gone through unseen, and a repeat would then wait for this job for ever.
            self._track(job, self._fail(job, error))
            raise
        return earlier or job, earlier is None

    def start(self, job: str, work: Work) -> asyncio.Task[None]:
        return self._track(job, self._run(job, work))

    async def describe(self, job: str) -> dict[str, Any]:
        record = await self._call(self.store.get, job) if job.isalnum() else None
        if record is None:
            raise NotFound("job_not_found", f"There is no job {quote(job)}.")
        reply = vars(record) | {"result": None, "error": record.error and orjson.loads(record.error)}
        if record.status in ("queued", "running") and (share := self._progress.get(job)) is not None:
            reply |= {"status": "running", "progress": share}
        if record.result is not None:
            with suppress(NotFound):
                reply["result"] = orjson.Fragment(self.registry.card(await self.registry.get(record.result)))
        return reply

    async def cancel(self, job: str, precondition: Precondition) -> dict[str, Any]:
        await self.describe(job)
        precondition.check_untagged("the job", exists=True)
        await self._call(self.store.cancel, job)
        await self.report()
        return await self.describe(job)

    async def report(self) -> None:
        """Tells other processes the progress, and stops the jobs that any of them has cancelled."""
        if tasks := self.running.copy():
            still_open = await self._call(self.store.report, self.owner, self._progress.copy())
            for job in tasks.keys() - still_open:
                if not tasks[job].cancelling():
                    tasks[job].cancel()

    async def close(self, patience: float) -> None:
        if self.running:
            await asyncio.wait(self.running.values(), timeout=patience)
        for task in self.running.values():
            task.cancel()
        await asyncio.gather(*self.running.values(), return_exceptions=True)

    def _track(self, job: str, running: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self.running[job] = asyncio.create_task(running)
        task.add_done_callback(lambda _: (self.running.pop(job), self._progress.pop(job, None)))
        return task

    async def _run(self, job: str, work: Work) -> None:
        try:
            await work(job, lambda share: self._progress.update({job: share}))
        except Exception as error:
            await self._fail(job, error)

    async def _fail(self, job: str, error: Exception) -> None:
        problem = orjson.dumps(problem_of(error))
        # The failure may be the database's own, and the job must not stay open for ever.
        while True:
            with suppress(Unavailable):
                return await self._call(self.store.fail, job, problem)
            await asyncio.sleep(1)
