"""Folders for requests in progress, and clearing up after those that failed or whose process died.

A model's file of arrays is named after the request that made it. So whatever is left in the scratch space
also names a file that may have no model, and the database says whether it has.
"""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import Unavailable
from ..storage.catalog import Catalog
from ..storage.files import new_id
from ..storage.folder import Folder, Owner


class Scratch:
    def __init__(self, folder: Folder, catalog: Catalog) -> None:
        self.folder, self.catalog, self.owner = folder, catalog, Owner(folder)
        self._kept: set[Path] = set()
        self._undecided: set[Path] = set()

    def new(self) -> Path:
        folder = self.owner.scratch / new_id()
        folder.mkdir()
        return folder

    def keep(self, folder: Path) -> None:
        """Says that the request's arrays now belong to a model."""
        self._kept.add(folder)

    def release(self, *markers: Path) -> None:
        """Blocks, but only on the disk. What the database must decide is left for `sweep`."""
        doubtful = self._doubtful(markers)
        self._undecided.update(doubtful)
        self._remove([path for path in markers if path not in doubtful])

    def settle(self, *markers: Path) -> None:
        """As `release`, but asks the database at once if it answers."""
        try:
            self._settle(markers)
        except Unavailable:
            self._undecided.update(markers)

    @contextmanager
    def doubting(self, arrays_ids: Sequence[str]) -> Iterator[None]:
        """Removes, afterwards or after a crash, those of these files that no model has any more."""
        # The suffix sets a marker apart from the folder of the fit, which may not have been released yet.
        markers = [self.owner.scratch / f"{arrays_id}.{new_id()}" for arrays_id in arrays_ids]
        for marker in markers:
            # Deleting must work on a full disk.
            with suppress(OSError):
                marker.touch()
        try:
            yield
        finally:
            self.settle(*markers)

    def sweep(self, suspects: Iterable[str], on_death: Callable[[str], None]) -> None:
        """Clears up after each dead process: those that have left files, and any among `suspects`."""

        def clear_up(owner: str, scratch: Path) -> None:
            on_death(owner)
            self._settle(list(scratch.glob("*")))

        undecided = list(self._undecided)
        self._settle(undecided)
        self._undecided.difference_update(undecided)
        self.owner.bury_dead(suspects, clear_up)

    def close(self) -> None:
        self.settle(*self.owner.scratch.glob("*"))
        self.owner.close()

    def _doubtful(self, markers: Sequence[Path]) -> list[Path]:
        return [path for path in markers if path not in self._kept and self.folder.arrays(path.stem).exists()]

    def _settle(self, markers: Sequence[Path]) -> None:
        doubtful = [path.stem for path in self._doubtful(markers)]
        for arrays_id in self.catalog.without_model(doubtful) if doubtful else ():
            self.folder.arrays(arrays_id).unlink(missing_ok=True)
        self._remove(markers)

    def _remove(self, markers: Sequence[Path]) -> None:
        for path in markers:
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink(missing_ok=True)
        self._kept.difference_update(markers)
