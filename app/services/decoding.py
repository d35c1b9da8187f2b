"""The one decoder behind every route that takes rows."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from ..errors import Forbidden, Invalid
from ..schemas.bodies import FileForm, FitBody, RowsBody, SparseMatrix
from ..schemas.encoding import Encoding
from ..tables.binding import Purpose, bind, check_width
from ..tables.header import Header
from ..tables.json_body import parse_body
from ..tables.json_rows import table_of
from ..tables.roles import text_columns, unused_columns
from ..tables.source import Source
from ..tables.table import Expected, ReadOptions
from ..tables.usable_rows import without_empty_rows
from .dataset_files import open_dataset
from .file_rows import read_options, read_upload
from .uploads import Upload
from .workspace import Workspace

_NO_FORM = FileForm()


def fit_request(workspace: Workspace, upload: Upload) -> FitBody:
    if not upload.is_json:
        return upload.fit_form()
    if upload.fields:
        raise Invalid(
            "unknown_field", "With a JSON body, `name` and `spec` go in the body and not in the query."
        )
    return parse_body(FitBody, upload.read(workspace.max_json_bytes))


def training_rows(workspace: Workspace, upload: Upload, body: FitBody) -> Source:
    if _holds_rows(upload, body):
        return without_empty_rows(Source.of(*table_of(body)))
    options = replace(
        read_options(body.spec),
        text_columns=partial(text_columns, body.spec),
        unused_columns=partial(unused_columns, body.spec),
        has_spec=True,
    )
    return without_empty_rows(_file_rows(workspace, upload, body, options, counted=True))


def model_rows(
    workspace: Workspace,
    upload: Upload,
    encoding: Encoding,
    purpose: Purpose = "predict",
    *,
    keep_row_numbers: bool = False,
) -> Source:
    """Rows to be read by a model's types. Those to be predicted are as sent, with empty rows and markers.

    With `keep_row_numbers`, the empty rows of a CSV file or a sheet count in the numbers of the others.
    """
    form = upload.form(FileForm) if upload.fields else _NO_FORM
    if not upload.is_json:
        body = RowsBody.model_construct(dataset=form.dataset)
    elif form.dataset is not None:
        raise Invalid("invalid_field", "With a JSON body, `dataset` goes in the body and not in the query.")
    else:
        body = parse_body(RowsBody, upload.read(workspace.max_json_bytes))
    if isinstance(body.X, SparseMatrix) and body.columns is None:
        check_width(encoding, body.X.shape[1])
    if _holds_rows(upload, body):
        source = Source.of(*table_of(body))
    else:
        predicts, imputes = purpose == "predict", encoding.missing == "impute"
        options = replace(
            read_options(form),
            text_columns=partial(_category_columns, encoding),
            unused_columns=partial(_unused_columns, encoding),
            expected=Expected(
                encoding.inputs, encoding.decimal_comma, predicts, predicts or keep_row_numbers, imputes
            ),
        )
        source = _file_rows(workspace, upload, body, options, counted=False)
    if form.date_order:
        source = replace(source, header=replace(source.header, date_order=form.date_order))
    return source if purpose == "predict" else without_empty_rows(source).blank(encoding.na_values)


def _holds_rows(upload: Upload, body: RowsBody) -> bool:
    return upload.is_json and (body.dataset is None or body.X is not None or body.records is not None)


def _file_rows(
    workspace: Workspace, upload: Upload, body: RowsBody, options: ReadOptions, *, counted: bool
) -> Source:
    if body.dataset is None:
        source = read_upload(workspace, upload, options, counted=counted)
    elif not upload.may_name_dataset:
        raise Forbidden("read_only_key", "The rows of a dataset need the full key. Send rows of your own.")
    elif (upload.size and not upload.is_json) or any(
        given is not None for given in (body.y, body.sample_weight, body.columns)
    ):
        raise Invalid(
            "invalid_field", "A `dataset` holds all its columns. Send no file, `y` or `columns` with it."
        )
    else:
        source = open_dataset(workspace, body.dataset, options, counted=counted)
    if not len(source):
        raise Invalid("no_rows", "The file has headings but no rows. Send at least one row.")
    return replace(source, engine=workspace.run_parts)


def _category_columns(encoding: Encoding, header: Header) -> set[int]:
    with suppress(Invalid):  # Binding raises it again.
        places = (header.find(category.name) for category in encoding.categories)
        return {place for place in places if place is not None}
    return set()


def _unused_columns(encoding: Encoding, header: Header) -> set[int]:
    """A prediction reads no target and no weight, but the model knows that they are numbers."""
    used: set[int | None] = set()
    for purpose in ("predict", "score"):
        with suppress(Invalid):
            binding = bind(encoding, header, purpose)
            used.update(binding.numbers, binding.targets, [binding.weight])
            used.update(header.find(name) for name in [*encoding.targets, encoding.weight] if name)
    return set(range(len(header.names))).difference(used) if used else set()
