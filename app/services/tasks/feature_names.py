"""How a name in a request finds a model's feature."""

from collections.abc import Mapping
from functools import cached_property
from typing import Generic, TypeVar

from ...errors import Invalid, listing, quote, suggestion
from ...tables.table import fold_name

Place = TypeVar("Place")


class FeatureNames(Generic[Place]):
    def __init__(self, places: Mapping[str, Place]) -> None:
        self.places = places

    def find(self, name: str, field: str) -> Place:
        """The feature of exactly this name or, failing that, the only one in another case or spacing."""
        alike = [name] if name in self.places else self._spellings.get(fold_name(name), [])
        if len(alike) != 1:
            hint = suggestion(name, self.places) or f" The features are {listing(list(self.places))}."
            raise Invalid("unknown_feature", f"`{field}` names {quote(name)}, which is no feature.{hint}")
        return self.places[alike[0]]

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in self.places:
            spellings.setdefault(fold_name(name), []).append(name)
        return spellings
