"""Finding, adding and deleting models. The database is written first, and memory follows it."""

import re
import secrets
from bisect import bisect_right
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..errors import BetahatError, Invalid, NotFound, listing, quote, suggestion
from ..schemas.base import ALIAS_PATTERN
from ..schemas.queries import PageQuery
from ..storage.catalog import Catalog, CommitOptions, Request, build_aliased_error
from ..storage.files import publish
from ..storage.folder import Folder
from ..storage.preconditions import Precondition
from .families import Family, Follower
from .model import ARRAYS_FILE, Draft, Model, build_deleted_error
from .scratch import Scratch
from .updates import Update, select_parent


class Registry(Follower):
    def __init__(self, catalog: Catalog, folder: Folder, scratch: Scratch) -> None:
        super().__init__(catalog, folder)
        self.scratch, self._call = scratch, catalog.database.call

    def at_hand(self, ref: str) -> Model | None:
        """None also if another process may just have changed it."""
        return self.find(ref) if self._bell.tone() == self._tone else None

    async def get(self, ref: str) -> Model:
        model = self.at_hand(ref)
        if model is None:
            await self.catch_up()
            model = self.find(ref)
        if model is None:
            raise self._not_found(ref)
        return model

    def aliases_of(self, model: Model) -> list[str]:
        aliases = self.families.get(model.name, Family()).aliases
        return sorted(alias for alias, version in aliases.items() if version == model.version)

    def card(self, model: Model) -> bytes:
        return model.card(self.aliases_of(model))

    async def page(self, query: PageQuery, name: str | None = None) -> dict[str, Any]:
        """The newest version of each name in order of name or, for one name, its versions from the first."""
        await self.catch_up()
        if name is None:
            models = [family.newest for _, family in sorted(self.families.copy().items())]
            keys = [model.name for model in models]
        else:
            models = list((await self.family(name)).versions.values())
            keys = [f"{model.version:010}" for model in models]
        first = bisect_right(keys, query.cursor or "")
        end = first + query.limit
        listed = [model.listed(self.aliases_of(model)) for model in models[first:end]]
        return {"models": listed, "next": keys[end - 1] if end < len(keys) else None}

    async def family(self, name: str) -> Family:
        if "@" in name:
            raise Invalid("invalid_name", "This route takes a model's name, without a version or an alias.")
        model = await self.get(name)
        return self.families.get(name) or Family({model.version: model})

    def add(self, draft: Draft, folder: Path, options: CommitOptions) -> Model:
        """Blocks until the model is on disk. `folder` is the request's, and its name is the arrays' id."""
        arrays_id = folder.name if draft.has_arrays else None
        if arrays_id:
            publish(folder / ARRAYS_FILE, self.folder.arrays(arrays_id))
        name = draft.name or f"model-{secrets.token_hex(5)}"
        made = self.catalog.add(name, draft.card_json, draft.formula_json, arrays_id, options)
        if made.arrays_id == arrays_id:
            self.scratch.keep(folder)
        self._announce()
        return self.model_of(made)

    async def answered(self, request: Request) -> Model | None:
        made = await self._call(self.catalog.answered, request)
        return self.model_of(made) if made else None

    async def find_parent(self, update: Update, options: CommitOptions) -> Model:
        """Return the version that `update` is to be merged into, as of the last `follow`."""
        try:
            return select_parent(update, self.families.get(update.parent.name), options.precondition)
        except BetahatError:
            # A repeated request has superseded its own parent, and must still return its first result.
            if options.request and await self.answered(options.request):
                return update.parent
            raise

    async def check_not_deleted(self, models: Iterable[Model]) -> None:
        await self.catch_up()
        for model in models:
            if self.find(model.ref) is None:
                raise build_deleted_error(model)

    async def delete(self, ref: str, delete_all: bool, precondition: Precondition) -> None:
        await self.catch_up()
        model, tag = await self.get(ref), ref.partition("@")[2]
        if tag and delete_all:
            raise Invalid("invalid_field", "`all` goes with a bare name, not with a version or an alias.")
        if tag and not tag.isdecimal():
            # Deleting by number would remove the wrong version if the alias moved in between.
            precondition.check_version(ref, model.version)
            raise build_aliased_error([tag])
        await self._call(self._delete, model.name, model.version if tag else None, delete_all, precondition)

    async def move_alias(
        self, name: str, alias: str, version: int | None, precondition: Precondition
    ) -> int | None:
        await self.family(name)
        if not re.fullmatch(ALIAS_PATTERN, alias):
            raise Invalid(
                "invalid_name", "An alias is a letter and then up to 63 letters, digits, _, . or -."
            )
        previous = await self._call(self.catalog.move_alias, name, alias, version, precondition)
        await self._call(self._announce)
        return previous

    def _delete(self, name: str, version: int | None, delete_all: bool, precondition: Precondition) -> None:
        with ExitStack() as cleanup:

            def mark_files(arrays_ids: list[str]) -> None:
                cleanup.enter_context(self.scratch.doubting(arrays_ids))

            self.catalog.delete(name, version, delete_all, precondition, mark_files)
            self._announce()

    def _not_found(self, ref: str) -> NotFound:
        name, _, tag = ref.partition("@")
        family = self.families.get(name)
        if family is None:
            hint = suggestion(name, list(self.families)[:500]) or " List them at /v1/models."
            return NotFound("model_not_found", f"There is no model {quote(name)}.{hint}")
        known = listing([*family.aliases, *map(str, reversed(family.versions))])
        return NotFound(
            "model_not_found", f"The model {name} has no version or alias {quote(tag)}. It has {known}."
        )
