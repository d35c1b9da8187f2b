"""The data folder, which several serving processes may share.

betahat.sqlite          the database, unless it is PostgreSQL
models/ID.npz           a model's arrays
datasets/ID/            a dataset
scratch/OWNER/ID/       the files of one request in progress
scratch/OWNER.lock      held while the serving process OWNER lives
bell                    changes with each commit, so that other processes on the machine look at once
api_key                 the key, where one had to be made
"""

import mmap
import secrets
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from .files import flush, new_id, publish


@dataclass(frozen=True)
class Folder:
    root: Path

    @property
    def database(self) -> Path:
        return self.root / "betahat.sqlite"

    @property
    def models(self) -> Path:
        return self.root / "models"

    @property
    def datasets(self) -> Path:
        return self.root / "datasets"

    @property
    def scratch(self) -> Path:
        return self.root / "scratch"

    @property
    def key_file(self) -> Path:
        return self.root / "api_key"

    def arrays(self, arrays_id: str) -> Path:
        return self.models / f"{arrays_id}.npz"

    def create(self) -> None:
        self.root.mkdir(0o700, parents=True, exist_ok=True)
        for folder in (self.models, self.datasets, self.scratch):
            folder.mkdir(0o700, exist_ok=True)
        flush(self.root)

    def lock(self) -> FileLock:
        """For what only one process may do at a time: starting, and clearing up after the dead."""
        return FileLock(self.root / "lock")

    def kept_key(self) -> str:
        with self.lock():
            if not self.key_file.exists():
                draft = self.root / "api_key.new"
                draft.touch(0o600)
                draft.write_text(secrets.token_urlsafe(32) + "\n")
                publish(draft, self.key_file)
        return self.key_file.read_text().strip()


class Owner:
    """One serving process's share of the scratch space."""

    def __init__(self, folder: Folder) -> None:
        self.folder, self.id = folder, new_id()
        self.scratch = folder.scratch / self.id
        self._lock = _owner_lock(folder, self.id)
        with folder.lock():
            self._lock.acquire()
            self.scratch.mkdir()

    def bury_dead(self, suspects: Iterable[str], clear_up: Callable[[str, Path], None]) -> None:
        """Calls `clear_up` with each dead process's id and scratch folder, and then removes the folder."""
        with self.folder.lock():
            for owner in {*suspects, *(path.stem for path in self.folder.scratch.iterdir())} - {self.id}:
                lock = _owner_lock(self.folder, owner)
                with suppress(Timeout):
                    with lock.acquire(blocking=False):
                        clear_up(owner, self.folder.scratch / owner)
                        shutil.rmtree(self.folder.scratch / owner, ignore_errors=True)
                    Path(lock.lock_file).unlink(missing_ok=True)

    def close(self) -> None:
        """Leaves the lock's file if anything else is left, so that another process will clear up."""
        with self.folder.lock():
            self._lock.release()
            with suppress(OSError):
                self.scratch.rmdir()
                Path(self._lock.lock_file).unlink()


def _owner_lock(folder: Folder, owner: str) -> FileLock:
    return FileLock(folder.scratch / f"{owner}.lock", thread_local=False)


class Bell:
    """Eight bytes of memory that the processes on one machine share. Reading them needs no system call."""

    def __init__(self, folder: Folder) -> None:
        with folder.lock(), (folder.root / "bell").open("a+b") as file:
            file.write(bytes(max(8 - file.tell(), 0)))
            file.flush()
            self._memory = mmap.mmap(file.fileno(), 8)

    def tone(self) -> bytes:
        return self._memory[:]

    def ring(self) -> None:
        self._memory[:] = secrets.token_bytes(8)
