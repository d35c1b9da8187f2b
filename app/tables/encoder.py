"""From a table to a model's features. Nothing is learnt here, so a row never depends on its batch."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ..arrays import Floats, Indices, Matrix, dense, is_sparse
from ..errors import Invalid, listing, quote, suggestion
from ..schemas.encoding import Category, Encoding
from .binding import Binding, Purpose, bind
from .derived import derive, logarithm
from .header import Header
from .levels import Levels, build_ambiguous_levels_error, fold_level
from .matrix_table import MatrixTable, where
from .table import Table

Unseen = Literal["error", "average"] | None
BLOCK_CELLS = 2**21
_REMEMBERED_HEADERS = 8
_UNKNOWN = -1


@dataclass(slots=True)
class Encoded:
    """`codes` has a list per category, which numbers its levels, then the reference, then the average."""

    numbers: Matrix  # the numeric terms, with gaps filled
    codes: Sequence[Sequence[int] | Indices]
    gaps: tuple[Indices, Indices] | None = None  # the rows and columns of `numbers` that were filled
    has_missing: bool = False  # a number or a level was imputed

    def slices(self, width: int) -> Iterator[tuple[slice, "Encoded"]]:
        """Runs of rows that stay small when their categories are spread over `width` features."""
        count, size = self.numbers.shape[0], max(BLOCK_CELLS // width, 512)
        if count <= size or not self.codes:
            yield slice(0, count), self
            return
        for first in range(0, count, size):
            rows = slice(first, first + size)
            yield rows, Encoded(self.numbers[rows], [codes[rows] for codes in self.codes])


class Encoder:
    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding
        sizes = {category.name: len(category.levels) for category in encoding.categories}
        self.numeric_inputs, self.numeric_terms = (
            _without(encoding.inputs, sizes),
            _without(encoding.terms, sizes),
        )
        # What `read_numbers` gives: the numeric inputs, then the derived features.
        self.numbers = self.numeric_inputs + [derived.name for derived in encoding.derived]
        self._all_are_terms = self.numeric_terms == self.numbers
        self._term_places = (
            range(len(self.numbers))
            if self._all_are_terms
            else [self._places[name] for name in self.numeric_terms]
        )
        self.fills = None if encoding.fills is None else np.array(encoding.fills)[self._term_places]
        self._levels = list(map(Levels, encoding.categories))
        self._bindings: dict[tuple[Header, Purpose], Binding] = {}

        places = {term: place for place, term in enumerate(encoding.terms) if term in sizes} if sizes else {}
        widths = np.ones(len(encoding.terms), int)
        widths[list(places.values())] = [sizes[term] for term in places]
        # The index of each term's first feature.
        self.term_starts = starts = np.cumsum(widths) - widths
        self.width = int(widths.sum())
        # The place of each numeric term among the features, and the features of each category.
        self.numeric_features: Indices = np.delete(starts, list(places.values()))
        self.level_features = [
            slice(first := int(starts[places[name]]), first + size) for name, size in sizes.items()
        ]

    def bind(self, header: Header, purpose: Purpose) -> Binding:
        binding = self._bindings.get((header, purpose))
        if binding is None:
            binding = bind(self.encoding, header, purpose)
            if len(self._bindings) >= _REMEMBERED_HEADERS:
                self._bindings.clear()
            if sum(map(len, header.names)) + len(header.names) <= 30 * len(self.encoding.inputs) + 2_000:
                self._bindings[header, purpose] = binding
        return binding

    def encode(self, table: Table, binding: Binding, unseen: Unseen = None) -> Encoded:
        """`unseen` overrides what the model does with a new level, including the missing level.

        It is "error" for training rows, and "average" for held-out rows.
        """
        numbers, gaps = self.read_numbers(table, binding), None
        if not self._all_are_terms:
            numbers = MatrixTable(numbers, finite=True).numbers(self._term_places)
        if not table.finite and np.isnan(numbers.data if is_sparse(numbers) else numbers).any():
            numbers, gaps = self._fill(numbers, table, binding)
        codes, has_missing = [], gaps is not None
        for index, column in enumerate(binding.categories):
            column_codes, column_has_missing = self._read_codes(table, column, index, unseen)
            codes.append(column_codes)
            has_missing |= column_has_missing
        return Encoded(numbers, codes, gaps, has_missing)

    def count_missing(self, binding: Binding, table: Table) -> Counter[str]:
        """Count the missing values in each input that has any."""
        counts: Counter[str] = Counter()
        if not table.finite:
            columns, totals = np.unique(
                where(self.read_inputs(table, binding), np.isnan)[1], return_counts=True
            )
            for column, total in zip(columns.tolist(), totals.tolist(), strict=True):
                counts[self.numeric_inputs[column]] = total
            for category, column in zip(self.encoding.categories, binding.categories, strict=True):
                counts[category.name] = len(table) - int(np.count_nonzero(table.codes(column, len)))
        return +counts

    def in_place(self, table: Table, binding: Binding) -> Encoded | None:
        """With `Columns` for numbers, if the features are just columns of the table."""
        encoding = self.encoding
        if encoding.categories or encoding.derived or encoding.dates or not self._all_are_terms:
            return None
        columns = table.columns_in_place(binding.numbers)
        return None if columns is None else Encoded(columns, [])

    def read_numbers(self, table: Table, binding: Binding) -> Matrix:
        numbers = self.read_inputs(table, binding)
        if not self.encoding.derived:
            return numbers
        known: dict[str, Floats] = {}
        for derived in self.encoding.derived:
            for name in derived.of:
                if name not in known:
                    known[name] = dense(numbers[:, [self._places[name]]])[:, 0]
            known[derived.name] = derive(derived, [known[name] for name in derived.of], table)
        return beside(numbers, np.column_stack([known[derived.name] for derived in self.encoding.derived]))

    def read_inputs(self, table: Table, binding: Binding) -> Matrix:
        """The numeric inputs, with NaN for gaps."""
        if binding.present is not None:
            stored = table.numbers(range(binding.present)).copy()
            stored.resize(len(table), len(self.encoding.columns or self.encoding.inputs))
            return MatrixTable(stored, finite=True).numbers(binding.numbers)
        if not self.encoding.dates:
            return table.numbers(binding.numbers)
        numbers = np.empty((len(table), len(binding.numbers)))
        plain = [place for place, name in enumerate(self.numeric_inputs) if name not in self.encoding.dates]
        numbers[:, plain] = dense(table.numbers([binding.numbers[place] for place in plain]))
        for name, order in self.encoding.dates.items():
            numbers[:, self._places[name]] = table.days(
                binding.numbers[self._places[name]], binding.date_order or order
            )
        return numbers

    def targets(self, table: Table, binding: Binding) -> Floats:
        """On the scale of the fit."""
        values = dense(table.numbers(binding.targets))
        if self.encoding.target_transform:
            names = self.encoding.targets
            return np.column_stack(
                [logarithm(column, name, table) for column, name in zip(values.T, names, strict=True)]
            )
        return values

    def features(self, encoded: Encoded, means: Floats | None = None, *, sparse: bool = False) -> Matrix:
        """The design matrix. An unseen level takes the `means` of its category's features."""
        numbers = encoded.numbers
        if not encoded.codes:
            return numbers
        entries = []
        for codes, features in zip(map(np.asarray, encoded.codes), self.level_features, strict=True):
            size = features.stop - features.start
            rows = np.flatnonzero(codes < size)
            entries.append((rows, features.start + codes[rows], np.ones(len(rows))))
            if means is not None and len(rows := np.flatnonzero(codes > size)):
                columns = np.tile(np.arange(features.start, features.stop), len(rows))
                entries.append((np.repeat(rows, size), columns, means[columns]))
        if sparse or is_sparse(numbers):
            from scipy.sparse import coo_array

            stored = coo_array(numbers)
            entries.append((stored.row, self.numeric_features[stored.col], stored.data))
            rows, columns, values = map(np.concatenate, zip(*entries, strict=True))
            return coo_array((values, (rows, columns)), (numbers.shape[0], self.width)).tocsr()
        matrix = np.zeros((len(numbers), self.width))
        matrix[:, self.numeric_features] = numbers
        for rows, columns, values in entries:
            matrix[rows, columns] = values
        return matrix

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.numbers)}

    def _fill(
        self, numbers: Matrix, table: Table, binding: Binding
    ) -> tuple[Matrix, tuple[Indices, Indices]]:
        if self.fills is None:
            rows, columns = where(self.read_inputs(table, binding), np.isnan)
            raise gap_error(self.numeric_inputs[columns[0]], table.row_numbers[rows[0]])
        rows, columns = where(numbers, np.isnan)
        filled = numbers.copy()
        filled[rows, columns] = self.fills[columns]
        return filled, (rows, columns)

    def _read_codes(
        self, table: Table, column: int, index: int, unseen: Unseen
    ) -> tuple[Sequence[int] | Indices, bool]:
        """Return each row's code, and whether any cell is missing."""
        levels, category = self._levels[index], self.encoding.categories[index]
        known = levels.codes
        unknown: list[str] = []
        has_missing = False

        def code_of(level: str) -> int:
            nonlocal has_missing
            has_missing |= not level
            if level in known:
                return known[level]
            if (match := levels.by_folded_label.get(fold_level(level))) is not None:
                if unseen != "error" or self.encoding.level_case == "merge":
                    return known[match]
                if self.encoding.level_case is None:
                    remedy = 'Use the first spelling, or fit again with `level_case` "merge" or "distinct".'
                    raise build_ambiguous_levels_error(category.name, [match, level], remedy)
            by_default = self.encoding.unseen == "average" if level else self.fills is not None
            averages = by_default if unseen is None else unseen == "average"
            # Held-out rows are spelt as the training rows are. Elsewhere an equal number beats the average.
            if unseen != "average" and (code := levels.respelt(level, padded=averages)) is not None:
                return code
            if averages:
                return len(category.levels) + 1
            unknown.append(level)
            return _UNKNOWN

        codes = table.codes(column, code_of)
        if unknown:
            row = np.array([np.argmax(np.asarray(codes) == _UNKNOWN)])
            table.take(row).codes(column, code_of)
            raise _level_error(category, unknown[-1], table.row_numbers[row[0]])
        return codes, has_missing


def _without(names: list[str], others: Container[str]) -> list[str]:
    return [name for name in names if name not in others] if others else names


def beside(matrix: Matrix, more: Floats) -> Matrix:
    if not is_sparse(matrix):
        return np.hstack([matrix, more])
    from scipy import sparse

    return sparse.hstack([matrix, sparse.csr_array(more)], format="csr")


def gap_error(column: str, row: int, *, training: bool = False) -> Invalid:
    choices = '"drop" to leave such rows out, or "impute"' if training else '"impute"'
    return Invalid(
        "missing_value",
        f"Column {quote(column)} has no value in row {row}. Fill it in, or fit with `missing` {choices}.",
    )


def _level_error(category: Category, level: str, row: int) -> Invalid:
    if not level:
        return gap_error(category.name, row)
    levels = [known for known in [category.reference, *category.levels] if known]
    hint = suggestion(level, levels) or f" The levels are {listing(levels)}."
    return Invalid(
        "unseen_level",
        f"Column {quote(category.name)} has {quote(level)} in row {row}, a level that the training rows "
        f'lack.{hint} With `unseen` "average" a model predicts for new levels; only a new fit learns them.',
    )
