"""Loads the kernels and libraries before the first request needs them."""

import gc
from importlib import import_module


def warm_up() -> None:
    readers = ("...tables.files.csv_file", "...tables.files.arrow_file", "pyarrow.parquet")
    for module in (".training", ".updating", ".paths", ".inference", ".ingest", *readers):
        import_module(module, __package__)
    # What is loaded now lives for ever, and a collection that walked it would cost more than a small fit.
    gc.freeze()
    gc.set_threshold(20_000)
