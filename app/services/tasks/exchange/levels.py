"""How the server reads cells, as tables that another engine can look things up in."""

import re
import unicodedata
from dataclasses import dataclass

from ....schemas.encoding import Category, Encoding
from ....tables.cells import marker_values
from ....tables.levels import Levels, fold_level, normalize_width, shortest
from ....tables.table import label

WHOLE = re.compile(r"-?[0-9]+").fullmatch
# The halfwidth or fullwidth form of each character that has one.
OTHER_WIDTH = {normalize_width(chr(code)): chr(code) for code in (0x3000, *range(0xFF01, 0xFFEF))}
_TO_OTHER_WIDTH = str.maketrans({char: other for char, other in OTHER_WIDTH.items() if len(char) == 1})
_TO_WIDE_DIGITS = str.maketrans({digit: OTHER_WIDTH[digit] for digit in "0123456789"})


@dataclass(frozen=True)
class Lookup:
    """Rows of `Predictor.effects`. None is a row that the server refuses."""

    codes: dict[str, int | None]  # by every usual spelling of a level or a gap
    unseen: int | None
    # Spellings of the levels that also match in any other letter case.
    caseless_codes: dict[str, int]


def lookup_of(category: Category, encoding: Encoding) -> Lookup:
    codes: dict[str, int | None] = dict(category.codes)
    average, levels = len(category.levels) + 1, Levels(category)
    for text in (text for level in category.codes for text in _with_zeros(level)):
        if (code := levels.respelt(text, padded=encoding.unseen == "average")) is not None:
            codes.setdefault(text, code)
    gap = codes.get("", None if encoding.fills is None else average)
    markers = {"", *map(label, encoding.na_values), *map(label, marker_values(encoding.na_values))}
    codes |= dict.fromkeys(sorted(markers), gap)
    spelt = {spelling: code for level, code in codes.items() for spelling in _spellings(level)}
    caseless_codes = {
        variant: levels.codes[level]
        for spelling in (*levels.by_folded_label.values(), *category.variants)
        if (level := levels.by_folded_label.get(fold_level(spelling))) is not None
        for variant in _list_variants(spelling)
    }
    return Lookup(codes | spelt, average if encoding.unseen == "average" else None, caseless_codes)


def _list_variants(level: str) -> list[str]:
    """List the level in the usual letter cases, and in the usual character widths."""
    narrow = normalize_width(level)
    cases = (narrow, narrow.lower(), narrow.upper(), narrow.title(), narrow.capitalize())
    # Halfwidth katakana writes a voiced syllable as two characters.
    others = [unicodedata.normalize("NFD", text).translate(_TO_OTHER_WIDTH) for text in cases]
    variants = dict.fromkeys((level, *cases, *others, narrow.translate(_TO_WIDE_DIGITS)))
    return [text for text in variants if fold_level(text) == fold_level(level)]


def _with_zeros(level: str) -> list[str]:
    """A fraction with no more zeros than it needs, and with up to four decimals."""
    whole, _, decimals = (shortest(level) or "").partition(".")
    return [f"{whole}.{decimals.ljust(count, '0')}" for count in range(1, 5)] if decimals else []


def _spellings(level: str) -> list[str]:
    """Other texts whose `label` is this level."""
    others = (level.title(), level.upper(), f"{level}.0", unicodedata.normalize("NFD", level))
    return [text for text in others if text != level and label(text) == level]
