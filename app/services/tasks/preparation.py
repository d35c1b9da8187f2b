"""From a spec and its rows to what a fit reads: the encoder, the training rows and the holdout."""

from dataclasses import dataclass

import numpy as np

from ...regression.layout import Category, Layout
from ...regression.rows import Rows
from ...schemas.replies import Notice
from ...schemas.spec import Spec
from ...tables.binding import Binding
from ...tables.encoder import Encoder
from ...tables.learning import learn
from ...tables.roles import draft_encoding, find_roles, markers_of
from ...tables.row_keys import check_time_order
from ...tables.source import Source
from ...tables.table import Cell
from ...tables.usable_rows import build_dropped_warnings, build_imputed_warnings, with_weight, without_gaps
from .blocks import rows_of
from .row_split import RowSplit, split_rows


@dataclass(frozen=True)
class Prepared:
    encoder: Encoder
    binding: Binding
    split: RowSplit
    rows: Rows
    layout: Layout
    notices: list[Notice]


def prepare(source: Source, spec: Spec, *, folded: bool = True) -> Prepared:
    """Everything is learnt from the training rows alone, after the holdout is set aside."""
    roles = find_roles(source.header, spec)
    source = with_weight(source.blank(markers_of(spec)), roles.weight)
    counts = source.count_cells()
    draft, binding, notices = draft_encoding(source, counts, roles, spec)
    encoder, source = Encoder(draft), source.with_room_for(len(draft.derived))

    numbers = [*binding.numbers, *binding.targets, *([] if binding.weight is None else [binding.weight])]
    row_count = len(source)
    if (counts[Cell.EMPTY] + counts[Cell.MARKER])[numbers].any() or counts[
        Cell.EMPTY, binding.categories
    ].any():
        source = without_gaps(source, encoder, binding)
    if spec.has_time_split and spec.time is None:
        check_time_order(source, counts, draft, spec)
    split = split_rows(source, spec)
    learnt = learn(split.training, encoder, binding, spec)
    notices += build_dropped_warnings(row_count, split.row_count) + build_imputed_warnings(learnt.imputed)
    if learnt.encoding is not draft:
        encoder = Encoder(learnt.encoding)

    # Only cross-validation needs to know where the gaps were: each fold fills them with its own means.
    gapped = learnt.gapped if spec.cv and folded else np.zeros(0, int)
    categories = zip(encoder.level_features, learnt.encoding.categories, strict=True)
    layout = Layout(
        gapped=encoder.numeric_features[gapped],
        fills=encoder.fills[gapped] if encoder.fills is not None else np.zeros(0),
        categories=tuple(
            Category(features, category.reference is not None) for features, category in categories
        ),
        has_lone_level=learnt.has_lone_level,
    )
    return Prepared(
        encoder, binding, split, rows_of(split.training, encoder, binding, gapped), layout, notices
    )
