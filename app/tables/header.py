"""The columns that all tables of one input share, and how a name finds its column."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ..errors import Invalid, listing, quote, suggestion
from .table import DateOrder, Table, fold_name


# Never changed, but not frozen: that would cost a prediction of one row a twentieth of its time.
@dataclass(unsafe_hash=True)
class Header:
    """After the columns in `names` come those given as `y`, then the one given as `sample_weight`."""

    names: tuple[str, ...]
    named: bool
    n_targets: int = 0
    weighted: bool = False
    # The format leaves out zeros, so further columns of zeros may follow those in `names`.
    open_ended: bool = False
    sparse: bool = False
    # Overrides the order of day and month that the model was trained with.
    date_order: DateOrder | None = None
    decimal_comma: bool = field(default=False, compare=False)
    categorical: tuple[int, ...] = field(default=(), compare=False)
    index_columns: tuple[int, ...] = field(default=(), compare=False)
    leading_empty_count: int = field(default=0, compare=False)

    @staticmethod
    def of(table: Table, n_targets: int = 0, weighted: bool = False) -> "Header":
        if getattr(table, "open_ended", False):
            return Header(tuple(table.names[:-1]), False, n_targets=1, open_ended=True, sparse=True)
        return Header(
            tuple(table.names),
            table.named,
            n_targets,
            weighted,
            sparse=table.sparse,
            decimal_comma=table.decimal == ",",
            categorical=_find_columns(table.names, table.categorical_names),
            index_columns=table.index_columns,
            leading_empty_count=table.leading_empty_count,
        )

    @property
    def given_targets(self) -> list[int]:
        return list(range(len(self.names), len(self.names) + self.n_targets))

    @property
    def given_weight(self) -> int | None:
        return len(self.names) + self.n_targets if self.weighted else None

    def find(self, name: str) -> int | None:
        """The column of exactly this name or, failing that, of this name in another case or spacing."""
        places = self._exact.get(name) or self._folded.get(fold_name(name))
        if places and len(places) > 1:
            raise Invalid(
                "duplicate_column",
                f"Columns {places[0]} and {places[1]} (counting from 0) are both called {quote(name)}. "
                "Rename or remove one.",
            )
        if places:
            return places[0]
        # A CSV file's first heading is read without the mark of a comment, which a caller may still give.
        return 0 if name.startswith("# ") and self.names[:1] == (name[1:].strip(),) else None

    def require(self, name: str, role: str) -> int:
        column = self.find(name)
        if column is None:
            raise self.lacks([name], role)
        return column

    def lacks(self, names: Sequence[str], role: str) -> Invalid:
        hint = suggestion(names[0], self.names) or f" The columns are {listing(self.names)}."
        if len(self.names) == 1:
            hint += ' If spaces separate the cells, set `delimiter` to " ".'
        return Invalid("unknown_column", f"The rows have no column {listing(names)}, which {role}.{hint}")

    @property
    def has_repeats(self) -> bool:
        return len(self._exact) < len(self.names)

    @cached_property
    def _exact(self) -> dict[str, tuple[int, ...]]:
        return _places(self.names)

    @cached_property
    def _folded(self) -> dict[str, tuple[int, ...]]:
        return _places([fold_name(name) for name in self.names])


def position_in(text: str, count: int) -> int | None:
    """The position that a text such as "2" or "-1" stands for, since a form has only text."""
    is_whole = len(text) < 9 and text.removeprefix("-").isdecimal()
    return int(text) % count if is_whole and -count <= int(text) < count else None


def _find_columns(names: Sequence[str], selected: frozenset[str]) -> tuple[int, ...]:
    return tuple(column for column, name in enumerate(names) if name in selected) if selected else ()


def _places(names: Sequence[str]) -> dict[str, tuple[int, ...]]:
    """Where each name stands, up to twice."""
    places: dict[str, tuple[int, ...]] = dict(zip(names, zip(range(len(names))), strict=True))
    if len(places) < len(names):
        places = {}
        for place, name in enumerate(names):
            places[name] = (*places.get(name, ()), place)[:2]
    return places
