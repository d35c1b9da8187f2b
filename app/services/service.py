"""One serving process: its registry, workers and jobs, and where each piece of work runs."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Executor
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from ..errors import Busy, Damaged, NotFound, TooLarge, Unavailable
from ..problems import problem_of
from ..settings import Settings
from ..storage.catalog import Catalog, CommitOptions, ParentChangedError
from ..storage.database import Database
from ..storage.files import new_id
from ..storage.folder import Folder
from ..storage.job_store import JobStore
from .decoding import fit_request
from .jobs import INTERRUPTED, Jobs
from .model import Draft, Model
from .payloads import Payload
from .registry import Registry
from .scratch import Scratch
from .updates import Update
from .uploads import Upload
from .workers import Task, Workers
from .workspace import NeedsWorker, Workspace

Result = TypeVar("Result")
log = logging.getLogger(__name__)

# JSON up to the first size is read on the event loop, and any body up to the second in a thread.
LOOP_BYTES, THREAD_BYTES = 64 * 2**10, 8 * 2**20
UNPACKED_BYTES = 2 * THREAD_BYTES
POLL_SECONDS, SWEEP_SECONDS, FORGET_SECONDS = 0.25, 2, 3_600


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.folder = settings, Folder(settings.data_dir)
        self.database = Database(self.folder, settings.database_url)
        catalog = Catalog(self.database)
        self.scratch = Scratch(self.folder, catalog)
        self.registry = Registry(catalog, self.folder, self.scratch)
        self.jobs = Jobs(JobStore(self.database), self.scratch.owner.id, self.registry)
        self.workers = Workers(
            settings.fit_workers, settings.fit_threads, settings.max_queue, settings.max_fit_seconds
        )
        self._deadline: float | None = None
        self._update_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        limits = (settings.max_json_bytes, settings.max_upload_bytes)
        self._large = Workspace(self.folder, *limits, settings.data_roots, settings.dask_scheduler)
        self.small_workspace = Workspace(
            self.folder, min(limits[0], UNPACKED_BYTES), min(limits[1], UNPACKED_BYTES)
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with suppress(Unavailable, OSError):
            self._sweep()
            self.jobs.store.forget_old()
        chores: list[tuple[float, str, Callable[[], Awaitable[None]]]] = [
            (POLL_SECONDS, "Starting workers", self._warm),
            (POLL_SECONDS, "Following the database", self.registry.follow),
            (POLL_SECONDS, "Reporting on jobs", self.jobs.report),
            (SWEEP_SECONDS, "Clearing up", partial(self.database.call, self._sweep)),
            (FORGET_SECONDS, "Forgetting old jobs", partial(self.database.call, self.jobs.store.forget_old)),
        ]
        keepers = [asyncio.create_task(_repeat(*chore)) for chore in chores]
        try:
            yield
        finally:
            await self.jobs.close(self.drain() + 1)
            for keeper in keepers:
                keeper.cancel()
            self.workers.close()
            # Clearing up must not overtake a commit.
            self.database.threads.shutdown()
            with suppress(Unavailable):
                self.jobs.store.fail_all(self.scratch.owner.id, INTERRUPTED)
            self.scratch.close()
            self.database.close()

    def drain(self) -> float:
        """Gives requests and jobs one deadline, from the first call. Returns the seconds that are left."""
        loop = asyncio.get_running_loop()
        if self._deadline is None:
            self._deadline = loop.time() + self.settings.drain_seconds
            loop.call_later(self.settings.drain_seconds, self.workers.stop)
        return max(self._deadline - loop.time(), 0)

    async def read(
        self, task: Callable[..., Result], upload: Upload, *arguments: Any, light: bool = True
    ) -> Result:
        """Runs `task(workspace, upload, *arguments)` as near as its size allows. It must change nothing.

        `light` says that the task does no more than the size of the body suggests.
        """
        content = upload.content
        # A zip archive is a workbook or a sparse matrix, which may unpack to far more work.
        if isinstance(content, bytes) and not content.startswith(b"PK"):
            try:
                if light and len(content) <= LOOP_BYTES and upload.is_json and not upload.compressed:
                    return task(self.small_workspace, upload, *arguments)
                return await asyncio.to_thread(task, self.small_workspace, upload, *arguments)
            except NeedsWorker:
                pass
            except TooLarge as error:
                if error.code != "too_large":
                    raise
            except Damaged:
                await self._check_not_deleted(arguments)
                raise
        result: Result = await self.work(task, upload, *arguments)
        return result

    async def work(self, task: Task, *arguments: Any) -> Any:
        """Runs `task(workspace, *arguments)` in a worker."""
        with self.workers.place():
            async with self.request_folder() as folder:
                result = await self._run_in_worker(task, folder, *arguments)
                if isinstance(result, Payload) and isinstance(result.content, Path):
                    # An open file stays readable when its directory is removed.
                    result.content = result.content.open("rb")
                return result

    async def make_model(
        self, task: Task, upload: Upload, options: CommitOptions, update: Update | None
    ) -> Model:
        """Runs a task that returns a `Draft`, and stores it. An update's task also receives its parent."""
        if options.request and (model := await self.registry.answered(options.request)):
            return model
        with self.workers.place():
            return await self._make_model(task, upload, options, update, None, None)

    async def start_job(
        self, task: Task, upload: Upload, options: CommitOptions, update: Update | None
    ) -> str:
        """As `make_model`, in the background. The job takes the upload's file over."""
        with ExitStack() as holdings:
            holdings.enter_context(self.workers.place())
            if isinstance(upload.content, Path):
                file = upload.content.rename(self.scratch.owner.scratch / new_id())
                upload, loop = replace(upload, content=file), asyncio.get_running_loop()
                holdings.callback(loop.run_in_executor, None, partial(self.scratch.release, file))
            job, is_new = await self.jobs.open(options.request)
            if is_new:
                running = self.jobs.start(job, partial(self._make_model, task, upload, options, update))
                held = holdings.pop_all()
                running.add_done_callback(lambda _: held.close())
            return job

    def check_spec(self, upload: Upload) -> None:
        """Refuses a wrong spec at once, where that takes no time."""
        if not upload.is_json or (upload.size <= LOOP_BYTES and not upload.compressed):
            fit_request(self.small_workspace, upload)

    @asynccontextmanager
    async def request_folder(self) -> AsyncIterator[Path]:
        folder = self.scratch.new()
        try:
            yield folder
        finally:
            await uninterrupted(self.scratch.release, folder)

    async def _make_model(
        self,
        task: Task,
        upload: Upload,
        options: CommitOptions,
        update: Update | None,
        job: str | None,
        progress: Callable[[float], None] | None,
    ) -> Model:
        options = replace(options, job=job)
        async with self.request_folder() as directory:
            run_task = partial(self._run_in_worker, task, directory, upload)
            if update is None:
                return await self._commit(await run_task(progress=progress), directory, options)
            update, draft = await self._merge_update(update, options, partial(run_task, progress=progress))
            return await self._commit_update(draft, directory, options, update, run_task)

    async def _merge_update(
        self, update: Update, options: CommitOptions, merge: Callable[[Model], Awaitable[Draft]]
    ) -> tuple[Update, Draft]:
        """Run `merge` on the update's parent or, if that is deleted meanwhile, on its successor."""
        while True:
            try:
                return update, await merge(update.parent)
            except NotFound:
                parent = await self.registry.find_parent(update, options)
                if parent.version == update.parent.version:
                    raise
                update = replace(update, parent=parent)

    async def _commit_update(
        self,
        draft: Draft,
        directory: Path,
        options: CommitOptions,
        update: Update,
        merge: Callable[[Model], Awaitable[Draft]],
    ) -> Model:
        """Commit against the parent's version, and `merge` again whenever another update commits first.

        The transaction alone guarantees the result. The lock avoids conflicts between the updates of this
        process, whose number would grow with the square of the concurrency.
        """
        options = replace(options, branch=update.may_branch)
        async with self._update_locks.setdefault(update.parent.name, asyncio.Lock()):
            deadline = monotonic() + self.settings.max_fit_seconds
            while monotonic() < deadline:
                await self.registry.follow()
                parent = await self.registry.find_parent(update, options)
                if parent.version != update.parent.version:
                    update, draft = await self._merge_update(replace(update, parent=parent), options, merge)
                with suppress(ParentChangedError):
                    return await self._commit(
                        draft, directory, replace(options, parent_version=update.parent.version)
                    )
        raise Busy(
            "busy",
            f"Other updates of {update.parent.name} committed first for {self.settings.max_fit_seconds:g} "
            "seconds (BETAHAT_MAX_FIT_SECONDS). No rows were added. Send them again.",
        )

    async def _commit(self, draft: Draft, directory: Path, options: CommitOptions) -> Model:
        return await uninterrupted(
            self.registry.add, draft, directory, options, threads=self.database.threads
        )

    async def _run_in_worker(
        self, task: Task, directory: Path, *arguments: Any, progress: Callable[[float], None] | None = None
    ) -> Any:
        workspace = replace(self._large, scratch=directory)
        try:
            return await self.workers.run(task, workspace, *arguments, progress=progress)
        except Damaged:
            await self._check_not_deleted(arguments)
            raise

    async def _check_not_deleted(self, arguments: tuple[Any, ...]) -> None:
        """A task cannot tell a damaged array file from one that was deleted with its model."""
        await self.registry.check_not_deleted(each for each in arguments if isinstance(each, Model))

    async def _warm(self) -> None:
        self.workers.warm()

    def _sweep(self) -> None:
        store = self.jobs.store
        self.scratch.sweep(store.busy_owners(), partial(store.fail_all, error=INTERRUPTED))


async def _repeat(seconds: float, name: str, chore: Callable[[], Awaitable[None]]) -> None:
    """Whatever goes wrong, it goes on, and logs only the changes. The first wait lets serving start."""
    healthy = True
    while True:
        await asyncio.sleep(seconds)
        try:
            await chore()
        except Exception as error:
            if healthy:
                log.warning("%s has failed: %s", name, problem_of(error)["detail"])
            healthy = False
        else:
            if not healthy:
                log.info("%s works again.", name)
            healthy = True


async def uninterrupted(
    function: Callable[..., Result], *arguments: Any, threads: Executor | None = None
) -> Result:
    """Runs in a thread. A cancellation waits for it, so that clearing up never overtakes a commit."""
    running = asyncio.get_running_loop().run_in_executor(threads, function, *arguments)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        while not running.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([running])
        raise
