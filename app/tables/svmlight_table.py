"""The rows of an svmlight file."""

from collections.abc import Sequence

from ..arrays import Indices, Matrix
from .matrix_table import MatrixTable


class SvmlightTable(MatrixTable):
    """Unnamed sparse columns, and then the labels as y."""

    # The format leaves out zeros, so further columns of zeros may belong before y.
    open_ended = True

    def __init__(
        self,
        values: Matrix,
        names: Sequence[str] | None = None,
        row_numbers: range | Indices | None = None,
        *,
        finite: bool = False,
    ) -> None:
        super().__init__(values, names, row_numbers, finite=finite)
        self.names = (*self.names[:-1], "y")
