"""Which mark a file has before its decimals. The wrong one makes 1.250 a thousand times too large."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from .cells import NO_VALUE, DecimalMark, Form, possible_marks, read_cell

# Each with its place.
ColumnsOfText = Iterable[tuple[int, Sequence[str]]]

FIRST_CELLS, _FIRST_COLUMNS, _MOST_MARKERS = 40, 200, 20
# Fewer cells than this may be slips of the hand.
_SURE_CELLS = 3
OTHER_MARK = {".": ",", ",": "."}
_INTEGER, _PADDED_FRACTION = re.compile(r"\D*([1-9]\d*)\D*"), re.compile(r"\.\d\d0")
# A month such as 01.2024, and a marker such as -99.9, may have either mark in any file.
_NO_SIGN = re.compile(r"\s*(?:(?:0[1-9]|1[0-2])\.(?:19|20)\d\d|-99+[.,][09]+)\s*")


@dataclass(frozen=True)
class Evidence:
    delimiter: str | None
    # By column, the cells that show a mark, that leave it "open", and that have it between "groups".
    # "thousands" marks a column whose open points look like thousands separators.
    tallies: dict[int, dict[str, int]]
    # A column that has no say looks like numbers with decimal commas, so a point is not to be assumed.
    is_doubted: bool = False
    from_labels: bool = False

    @cached_property
    def mark(self) -> DecimalMark:
        """The one under which more cells are numbers, unless it settles open cells on weak grounds."""
        mark = "," if self._total[","] > self._total["."] else "."
        shown, other = self._total[mark], OTHER_MARK[mark]
        decimals, thousands = self._total[f"open {mark}"], self._total[f"open {other}"]
        is_outnumbered = shown < _SURE_CELLS and max(decimals, thousands) > 3 * shown
        is_sure = self._total[f"groups {other}"] or (self.delimiter, mark) == (",", ".")
        is_weak = not is_sure and (is_outnumbered or (self._defies_custom(mark) and thousands))
        return None if is_weak or not shown else "," if mark == "," else "."

    @property
    def settles_thousands(self) -> bool:
        """Whether the mark is sure enough to make thousands of a cell that was not weighed."""
        if self.mark is None or self.from_labels:
            return False
        return not self._defies_custom(self.mark) or self._total[f"groups {OTHER_MARK[self.mark]}"] > 0

    def _defies_custom(self, mark: str) -> bool:
        return (self.delimiter, mark) in ((",", ","), (";", "."))

    @property
    def suggests_comma(self) -> bool:
        return self.is_doubted or self._total[","] > 0 or self._total["thousands"] > 0

    @property
    def allows_comma(self) -> bool:
        return self.suggests_comma or self._total["open ,"] > 0

    @property
    def has_open_point(self) -> bool:
        return self._total["open ."] > 0

    def hangs_on(self, columns: Container[int]) -> bool:
        """Whether the file may be read differently if these have no say."""
        rest = {place: tally for place, tally in self.tallies.items() if place not in columns}
        if len(rest) == len(self.tallies):
            return False
        return self.mark is None or replace(self, tallies=rest).mark != self.mark

    @cached_property
    def _total(self) -> Counter[str]:
        total: Counter[str] = Counter()
        for tally in self.tallies.values():
            total.update(tally)
        return total


def find_evidence(
    delimiter: str | None,
    numbers: ColumnsOfText,
    categories: ColumnsOfText,
    others: ColumnsOfText,
    *,
    expects_point: bool,
) -> Evidence:
    """Categories have a say only if no number has a mark, so that it can change nothing but their labels."""
    tallies = _tallies(numbers, expects_point)
    evidence = Evidence(delimiter, tallies or _tallies(categories, expects_point), from_labels=not tallies)
    return (
        evidence
        if evidence.mark
        else replace(evidence, is_doubted=Evidence(None, _tallies(others, expects_point)).mark == ",")
    )


def _tallies(columns: ColumnsOfText, expects_point: bool) -> dict[int, dict[str, int]]:
    marked = ((place, cells) for place, cells in columns if "." in (text := "".join(cells)) or "," in text)
    judged = ((place, tally) for place, cells in marked if (tally := _tally(cells, expects_point)))
    return dict(islice(judged, _FIRST_COLUMNS))


def _tally(cells: Sequence[str], expects_point: bool) -> dict[str, int]:
    """A column of text shows no mark, as a note may say 1,2. But a few texts among numbers may be gaps."""
    tally: Counter[str] = Counter()
    numbers: set[str] = set()
    texts: set[str] = set()
    lead = 0  # of numbers over texts, among the first cells
    for place, cell in enumerate(cells):
        if place >= FIRST_CELLS and cell in texts:
            continue
        if marks := possible_marks(cell):
            numbers.add(cell)
            lead += place < FIRST_CELLS
        elif read_cell(cell, None)[0] > Form.MARKER and not NO_VALUE.fullmatch(cell.strip()):
            texts.add(cell)
            lead -= place < FIRST_CELLS
        if len(marks) == 1 and not _NO_SIGN.fullmatch(cell):
            tally[marks] += 1
            tally[f"groups {OTHER_MARK[marks]}"] += OTHER_MARK[marks] in cell
        elif len(marks) == 2 and ("." in cell or "," in cell):
            tally["open ." if "." in cell else "open ,"] += 1
        if lead < 0 and len(texts) > _MOST_MARKERS:
            return {}
        if lead > 0 and tally[marks] >= _SURE_CELLS:
            break
    has_only_open_points = not tally["."] and tally["open ."] > 0
    tally["thousands"] = int(has_only_open_points and _suggest_thousands(numbers, expects_point))
    is_numeric = lead > 0 or len(numbers) > len(texts)
    return {sort: count for sort, count in tally.items() if count and (is_numeric or sort == "open ,")}


def _suggest_thousands(numbers: set[str], expects_point: bool) -> bool:
    """Return whether the integers beside cells such as 1.234 are what thousands separators would leave.

    A fixed count of decimals would write 950 as 950.000, and the shortest form would write 1.250 as 1.25.
    For a model that was trained with decimal points, both signs are required.
    """
    max_digits = max((len(match[1]) for cell in numbers if (match := _INTEGER.fullmatch(cell))), default=0)
    is_padded = any(map(_PADDED_FRACTION.search, numbers))
    if expects_point:
        return max_digits == 3 and is_padded
    return max_digits == 3 or (0 < max_digits < 3 and is_padded)
