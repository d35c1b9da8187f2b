"""Which level of a category a label means."""

import re
import unicodedata
from collections import Counter
from functools import cached_property

from ..errors import Invalid, listing, quote
from ..schemas.encoding import Category
from ..schemas.spec import LevelCase
from .cells import SPACES

# The comma of 1,000 may stand between thousands.
_NUMBER = re.compile(r"(-?\d++)(?:(?:\.|,(?!\d{3}$))(\d++))?", re.ASCII)
_WITH_MARK, _OTHER_MARK = re.compile(r"-?\d++[.,]\d++", re.ASCII), str.maketrans(".,", ",.")
# The ideographic space, and the block of halfwidth and fullwidth forms.
_WIDTH_VARIANTS = re.compile("[\u3000\uff00-\uffef]+")


class Levels:
    def __init__(self, category: Category) -> None:
        self._category = category
        self._own = codes = category.codes
        # A stored level may have invisible marks around it, which cells lose when they are read.
        self.codes = {bare: code for level, code in codes.items() if (bare := level.strip(SPACES))} | codes

    @cached_property
    def by_folded_label(self) -> dict[str, str]:
        """The level for each result of `fold_level` that exactly one level has."""
        folded = {
            level: fold_level(level) for level in [*self._category.levels, self._category.reference] if level
        }
        counts = Counter(folded.values())
        return {key: level for level, key in folded.items() if counts[key] == 1}

    def respelt(self, text: str, *, padded: bool) -> int | None:
        """The one level that is this number in another spelling: in JSON, 0.50 comes as 0.5.

        More zeros than the level has count only if `padded`, since 1.10 may be the version after 1.9.
        """
        if _WITH_MARK.fullmatch(text) and (swapped := text.translate(_OTHER_MARK)) in self._own:
            return self._own[swapped]
        level = self._by_value.get(value := shortest(text) or "")
        # With commas in both, they are more likely lists: 1,1 is not 1,10.
        if level is None or ("," in level and "," in text):
            return None
        return self._own[level] if padded or "." not in value or len(text) <= len(level) else None

    @cached_property
    def _by_value(self) -> dict[str, str]:
        values = {level: value for level in self._own if (value := shortest(level))}
        counts = Counter(values.values())
        return {value: level for level, value in values.items() if counts[value] == 1}


def fold_level(label: str) -> str:
    """Remove the differences in letter case and character width."""
    return normalize_width(label).casefold()


def normalize_width(label: str) -> str:
    if label.isascii():
        return label
    return _WIDTH_VARIANTS.sub(lambda match: unicodedata.normalize("NFKC", match[0]), label)


def resolve_case_variants(column: str, counts: Counter[str], level_case: LevelCase | None) -> dict[str, str]:
    """Map each label that is merged into another one to the most frequent spelling."""
    if level_case == "distinct" or len(set(map(fold_level, counts))) == len(counts):
        return {}
    variants: dict[str, list[str]] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        variants.setdefault(fold_level(label), []).append(label)
    if level_case is None:
        raise build_ambiguous_levels_error(
            column,
            [label for labels in variants.values() if len(labels) > 1 for label in labels],
            'Set `level_case` to "merge" if they mean the same, or to "distinct".',
        )
    return {label: labels[0] for labels in variants.values() for label in labels[1:]}


def build_ambiguous_levels_error(column: str, labels: list[str], remedy: str) -> Invalid:
    return Invalid(
        "ambiguous_levels",
        f"Column {quote(column)} has levels that differ only in letter case or character width: "
        f"{listing(labels, 20)}. {remedy}",
    )


def shortest(text: str) -> str | None:
    """The label that the text would have as a number: with a point, and no zeros after its last decimal."""
    parts = _NUMBER.fullmatch(text)
    return f"{parts[1]}.{(parts[2] or '').rstrip('0')}".removesuffix(".") if parts else None
