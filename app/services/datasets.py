"""Listing, describing and deleting datasets. All of it blocks on the disk."""

import re
from bisect import bisect_right
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from ..errors import BetahatError
from ..schemas.queries import PageQuery
from ..storage.files import ID_PATTERN, flush
from ..storage.folder import Folder
from ..storage.preconditions import Precondition
from .dataset_files import ABOUT, dataset_folder, read_document, translate_read_errors
from .scratch import Scratch

MAX_PAGE_COLUMNS = 100_000


def describe(folder: Folder, dataset: str) -> dict[str, Any]:
    directory = dataset_folder(folder, dataset)
    with translate_read_errors(directory):
        about: dict[str, Any] = orjson.loads(read_document(directory / ABOUT))
    return about


def page(folder: Folder, query: PageQuery) -> dict[str, Any]:
    """The oldest first. A page ends early once it describes `MAX_PAGE_COLUMNS` columns."""
    ids = sorted(path.name for path in folder.datasets.iterdir() if re.fullmatch(ID_PATTERN, path.name))
    first = bisect_right(ids, query.cursor or "")
    datasets, column_count, end = [], 0, first
    while end < min(first + query.limit, len(ids)) and column_count < MAX_PAGE_COLUMNS:
        with suppress(BetahatError):
            datasets.append(describe(folder, ids[end]))
            column_count += len(datasets[-1].get("columns", ()))
        end += 1
    return {"datasets": datasets, "next": ids[end - 1] if end < len(ids) else None}


def delete(folder: Folder, scratch: Scratch, dataset: str, precondition: Precondition) -> None:
    directory = dataset_folder(folder, dataset)
    precondition.check_untagged("the dataset", exists=True)
    try:
        doomed: Path = directory.rename(scratch.owner.scratch / dataset)
    except FileNotFoundError:
        dataset_folder(folder, dataset)  # Another request may have been quicker.
        raise
    flush(folder.datasets)
    scratch.release(doomed)
