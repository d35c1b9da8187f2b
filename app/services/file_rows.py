"""The rows of an uploaded file."""

from collections.abc import Iterator

from ..errors import Invalid
from ..schemas.spec import FileOptions
from ..tables.source import Source, gather
from ..tables.table import ReadOptions, Table
from .uploads import Upload
from .workspace import Workspace


def read_options(options: FileOptions) -> ReadOptions:
    return ReadOptions(options.delimiter, options.decimal, options.encoding, options.sheet, options.header)


def read_upload(workspace: Workspace, upload: Upload, options: ReadOptions, *, counted: bool) -> Source:
    return gather(tables_of(workspace, upload, options), workspace.scratch, counted=counted)


def tables_of(workspace: Workspace, upload: Upload, options: ReadOptions) -> Iterator[Table]:
    # pyarrow is imported with the first file, so that a server of JSON predictions stays small.
    from ..tables.files.reading import read_file

    if upload.content == b"" and upload.filename is None and upload.media_type is None:
        raise Invalid(
            "no_rows", "There are no rows. Send a `file`, a `dataset`, or JSON with `X` or `records`."
        )
    size, decoded = upload.size, 0
    for table in read_file(
        upload.content,
        options,
        media_type=upload.media_type,
        filename=upload.filename,
        max_bytes=workspace.max_file_bytes,
        scratch=workspace.scratch,
    ):
        yield table
        decoded += table.nbytes
        workspace.progress(decoded / size)
