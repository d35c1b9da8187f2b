"""The models in memory, by name, and how they follow the database."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from time import monotonic

from ..errors import Unavailable
from ..storage.catalog import Catalog, Change
from ..storage.folder import Bell, Folder
from .model import Model

# How long a request waits for the database, before memory answers by itself.
PATIENCE_SECONDS = 2


@dataclass(frozen=True)
class Family:
    """The versions of one name. A change replaces the whole, so that a reader never sees half of it."""

    versions: dict[int, Model] = field(default_factory=dict)  # in rising order
    aliases: dict[str, int] = field(default_factory=dict)

    @cached_property
    def newest(self) -> Model:
        return next(reversed(self.versions.values()))

    def find(self, tag: str) -> Model | None:
        return self.versions.get(int(tag) if tag.isdecimal() and len(tag) < 10 else self.aliases.get(tag, 0))


class Follower:
    def __init__(self, catalog: Catalog, folder: Folder) -> None:
        self.catalog, self.folder = catalog, folder
        self.families: dict[str, Family] = {}
        self._bell, self._tone, self._revision = Bell(folder), b"", 0
        self._read_at, self._stalled = 0.0, False
        self._applying = threading.Lock()
        # Reading never waits in line behind writers.
        self._thread = ThreadPoolExecutor(1, "betahat-follower")
        self._read_changes()

    def find(self, ref: str) -> Model | None:
        name, tagged, tag = ref.partition("@")
        family = self.families.get(name)
        return None if family is None else family.find(tag) if tagged else family.newest

    async def follow(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._read_unless_fresh, monotonic()))

    async def catch_up(self) -> None:
        """Once the database has failed, no request waits for it until a `follow` has got through."""
        if not self._stalled:
            try:
                await asyncio.wait_for(self.follow(), PATIENCE_SECONDS)
            except (Unavailable, TimeoutError):
                self._stalled = True

    def _announce(self) -> None:
        """After a commit, which stands even if the database fails now."""
        self._bell.ring()
        with suppress(Unavailable):
            self._read_changes()

    def _read_unless_fresh(self, asked_at: float) -> None:
        """All who asked during one reading share the next."""
        if self._read_at <= asked_at:
            self._read_changes()

    def _read_changes(self) -> None:
        began, tone = monotonic(), self._bell.tone()
        changes = self.catalog.changes(self._revision)
        with self._applying:
            # Another thread may have read further meanwhile.
            self._apply([change for change in changes if change.revision > self._revision])
            self._tone, self._read_at, self._stalled = tone, began, False

    def _apply(self, changes: list[Change]) -> None:
        changed: dict[str, Family] = {}
        for change in sorted(changes, key=lambda change: change.version or 0):
            if change.name not in changed:
                old = self.families.get(change.name, Family())
                changed[change.name] = Family(old.versions.copy(), old.aliases.copy())
            family, version = changed[change.name], change.version or 0
            if change.alias and version:
                family.aliases[change.alias] = version
            elif change.alias:
                family.aliases.pop(change.alias, None)
            elif change.card is None:
                family.versions.pop(version, None)
            else:
                family.versions[version] = self.model_of(change)
        for name, family in changed.items():
            if family.versions:
                self.families[name] = family
            else:
                self.families.pop(name, None)
        self._revision = max([self._revision, *(change.revision for change in changes)])

    def model_of(self, made: Change) -> Model:
        arrays = None if made.arrays_id is None else self.folder.arrays(made.arrays_id)
        documents = (made.card or b"", made.formula, made.checksum)
        return Model(made.name, made.version or 0, made.created_at, *documents, arrays)
