"""Which column of some rows is which input, target and weight of a model."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import eq
from typing import Literal

from ..errors import Invalid, listing
from ..schemas.encoding import Encoding
from .header import Header
from .table import DateOrder

Purpose = Literal["predict", "score", "train"]


@dataclass(frozen=True)
class Binding:
    """Positions in the rows. Lists follow the encoding's order."""

    numbers: Sequence[int]
    categories: Sequence[int]
    targets: Sequence[int] = ()
    weight: int | None = None
    # The rows have only this many of the numbers, and the others are zero.
    present: int | None = None
    date_order: DateOrder | None = None


def bind(encoding: Encoding, header: Header, purpose: Purpose) -> Binding:
    """A score may do without the weights; training on more rows may not."""
    wanted = [] if purpose == "predict" or header.n_targets else encoding.targets
    present, date_order = None, header.date_order
    if header.open_ended:
        header, present = _widened(encoding, header), len(header.names)
    elif not header.named:
        header = _named_by_position(encoding, header, wanted)

    inputs = _find_all(header, encoding.inputs, "the model needs")
    places = dict(zip(encoding.inputs, inputs, strict=True)) if encoding.categories else {}
    categories = [places.pop(category.name) for category in encoding.categories]
    numbers = compact(list(places.values()) if categories else inputs)
    if purpose == "predict":
        # Only prediction intervals read the weight, so an ambiguous name must not fail other requests.
        weight = None
        with suppress(Invalid):
            weight = _find_weight(encoding, header, present)
        return Binding(numbers, categories, (), weight, present, date_order)

    if header.n_targets not in (0, len(encoding.targets)):
        raise Invalid(
            "column_count",
            f"`y` has {header.n_targets} columns, and the model has {len(encoding.targets)} targets.",
        )
    if not header.n_targets and not set(wanted).isdisjoint(encoding.inputs):
        raise Invalid("no_target", "The model has an input with its target's name. Send the targets as `y`.")
    # Widening an open-ended header has moved the place of `y`.
    given = header.given_targets if present is None else [present]
    targets = given or _find_all(header, wanted, "the model has as its target; or send `y`")
    weight = _find_weight(encoding, header, present)
    if weight is None and encoding.weight is not None and purpose == "train":
        raise header.lacks([encoding.weight], "the model has as its weight")
    return Binding(numbers, categories, targets, weight, present, date_order)


def check_width(encoding: Encoding, width: int) -> None:
    """Refuses unnamed rows that are wider than any layout, before each of their columns is given a name."""
    if width > len(encoding.columns or encoding.inputs) + len(encoding.targets):
        raise _wrong_count(width, encoding.inputs, "")


def compact(columns: Sequence[int]) -> Sequence[int]:
    """A run of columns as a range, which tables can read without a copy."""
    run = range(columns[0], columns[0] + len(columns)) if columns else range(0)
    return run if all(map(eq, run, columns)) else columns


def _find_weight(encoding: Encoding, header: Header, present: int | None) -> int | None:
    if header.weighted or encoding.weight is None:
        return header.given_weight
    column = header.find(encoding.weight)
    return None if column is None or (present is not None and column >= present) else column


def _find_all(header: Header, names: Sequence[str], role: str) -> list[int]:
    if tuple(names) == header.names:
        return list(range(len(names)))
    found = [header.find(name) for name in names]
    taken: dict[int, str] = {}
    # A loose match must not stand in for a column that another name matches exactly.
    for name, column in zip(names, found, strict=True):
        if column is not None and (column not in taken or header.names[column] == name):
            taken[column] = name
    lacking = [
        name for name, column in zip(names, found, strict=True) if column is None or taken[column] != name
    ]
    if lacking:
        raise header.lacks(lacking, role)
    return [column for column in found if column is not None]


def _named_by_position(encoding: Encoding, header: Header, targets: list[str]) -> Header:
    """Unnamed rows hold the model's inputs, or the columns that the training rows had."""
    trained = encoding.columns or encoding.inputs
    bare = [name for name in trained if name not in encoding.targets and name != encoding.weight]
    layouts = [encoding.inputs, bare] if encoding.named else [bare, encoding.inputs]
    layouts = [[*layout, *targets] for layout in layouts]
    if set(targets) <= set(trained):
        layouts.insert(0 if targets else 2, trained)
    for layout in layouts:
        if len(layout) == len(header.names):
            return Header(tuple(layout), True, header.n_targets, header.weighted)
    hint = " Send the targets as `y`." if targets else ""
    raise _wrong_count(len(header.names), [*encoding.inputs, *targets], hint)


def _wrong_count(width: int, expected: list[str], hint: str) -> Invalid:
    return Invalid(
        "column_count",
        f"The rows have {width:,} columns without names, and the model needs {len(expected):,}: "
        f"{listing(expected)}.{hint}",
    )


def _widened(encoding: Encoding, header: Header) -> Header:
    trained = encoding.columns or encoding.inputs
    if len(header.names) > len(trained):
        raise Invalid(
            "column_count",
            f"The file has the index {len(header.names) - 1:,}, and the model's indices end at "
            f"{len(trained) - 1:,}. Leave the further columns out.",
        )
    if encoding.categories:
        raise Invalid(
            "column_count", "The model has categories, which svmlight cannot hold. Send another format."
        )
    return Header(tuple(trained), True, header.n_targets)
