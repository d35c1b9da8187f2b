import gzip
import pickle
import zipfile
from contextlib import suppress

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.lib import format as npy
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from betahat.errors import BetahatError, TooLarge, Unreadable
from betahat.limits import MAX_COLUMNS
from tests.tables.files.support import HOUSES, WRITERS, arrow_bytes, npy_bytes, read, refusal, written

LIMIT = 2**20
ZEROS = np.zeros(LIMIT // 2)


def parquet(column, **options):
    return written(lambda file: pq.write_table(pa.table({"a": column}), file, compression="zstd", **options))


def npz(**changes):
    members = {"format": "csr", "shape": [1, 2], "data": [1.0], "indices": [0], "indptr": [0, 1]} | changes
    return written(lambda file: np.savez_compressed(file, **members))


def xlsx(cells):
    book = openpyxl.Workbook()
    for place, value in cells.items():
        book.active[place] = value
    return written(book.save)


def npy_header(shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    return written(lambda file: npy.write_array_header_1_0(file, header))


def zipped(members):
    def write(file):
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)

    return written(write)


def unzipped(body):
    with zipfile.ZipFile(pa.BufferReader(body)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def shared_text_xlsx(rows):
    members = unzipped(xlsx({f"A{row + 1}": 0 for row in range(rows)}))
    sheet = "xl/worksheets/sheet1.xml"
    members[sheet] = members[sheet].replace(b't="n"', b't="s"')
    return zipped(members | {"xl/sharedStrings.xml": f"<sst><si><t>{'x' * 30_000}</t></si></sst>"})


BOMBS = {
    "gzip": lambda: gzip.compress(b"a\n" + b"1\n" * LIMIT),
    "gzipped npy": lambda: gzip.compress(npy_bytes(ZEROS)),
    "xlsx padding": lambda: zipped(unzipped(xlsx({"A1": 1})) | {"xl/sharedStrings.xml": b" " * 2 * LIMIT}),
    "xlsx far corner": lambda: xlsx({"A1": 1, "XFD1048576": 1}),
    "xlsx shared text": lambda: shared_text_xlsx(rows=100),
    "parquet runs": lambda: parquet(ZEROS),
    "parquet nulls": lambda: parquet(pa.nulls(LIMIT)),
    "parquet decimals": lambda: parquet(pa.nulls(LIMIT // 8, pa.decimal256(60, 2))),
    "parquet list": lambda: parquet(pa.ListArray.from_arrays([0, len(ZEROS)], ZEROS)),
    "parquet wide cells": lambda: parquet(pa.array([bytes(10_000)] * 400, pa.binary(10_000))),
    "parquet prefixes": lambda: parquet(
        ["x" * 10_000] * 400, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"
    ),
    "arrow compressed": lambda: arrow_bytes(pa.table({"a": ZEROS}), compression="zstd"),
    "arrow nulls": lambda: arrow_bytes(pa.table({"a": pa.Array.from_buffers(pa.null(), 10**9, [None])})),
    "arrow runs": lambda: arrow_bytes(pa.table({"a": pa.RunEndEncodedArray.from_arrays([10**9], [1.0])})),
    "arrow runs of text": lambda: arrow_bytes(
        pa.table({"a": pa.RunEndEncodedArray.from_arrays([10**9], ["x" * 1_000])})
    ),
    "npy header": lambda: npy_header((10**9, 10**4)),
    "npz member": lambda: npz(data=ZEROS),
    "npz header": lambda: zipped(unzipped(npz()) | {"data.npy": npy_header((10**12,))}),
    "npz rows": lambda: npz(format="coo", shape=[10**12, 2], row=[0], col=[0]),
    "npz columns": lambda: npz(shape=[1, 10**12]),
    "svmlight index": lambda: b"1 999999999999:1\n",
    "csv columns": lambda: b"a," * MAX_COLUMNS + b"a\n",
    "json keys": lambda: "".join(f'{{"k{key}": 1}}\n' for key in range(5_000)).encode(),
}


@pytest.mark.parametrize("bomb", BOMBS)
def test_a_small_file_that_unpacks_past_the_limit_is_refused(bomb):
    body = BOMBS[bomb]()
    assert len(body) < LIMIT
    with pytest.raises(TooLarge):
        read(body, max_bytes=LIMIT)


@pytest.mark.parametrize(
    "column",
    [
        pa.array(["x" * 10_000]).take([0] * 400).dictionary_encode(),
        pa.RunEndEncodedArray.from_arrays([400], ["x" * 10_000]),
    ],
)
def test_repeated_text_is_not_unpacked(column):
    (table,) = read(arrow_bytes(pa.table({"a": column})), max_bytes=LIMIT)
    assert table.nbytes < LIMIT
    assert table.codes(0, len).tolist() == [10_000] * 400


@pytest.mark.parametrize(
    "changes", [{"indices": [5]}, {"indices": [-1]}, {"shape": [2, 2], "indptr": [0, 9, 0]}]
)
def test_sparse_indices_are_checked(changes):
    assert refusal(Unreadable, npz(**changes)).code == "damaged_file"


def test_shared_text_within_the_limit_is_read():
    assert read(shared_text_xlsx(rows=3), max_bytes=LIMIT)[0].codes(0, len).tolist() == [30_000] * 2


def test_row_groups_that_share_their_buffers_are_counted_once():
    rows = LIMIT // 32
    table = pa.table({"x": np.arange(rows, dtype=float), "c": ["a", "b"] * (rows // 2)})
    body = written(lambda file: pq.write_table(table, file, row_group_size=rows // 32))
    numbers = [part.numbers([0]) for part in read(body, max_bytes=LIMIT)]
    assert np.vstack(numbers).ravel().tolist() == list(range(rows))


def test_nothing_is_unpickled(tmp_path):
    witness = tmp_path / "unpickled"

    class Trap:
        def __reduce__(self):
            return witness.touch, ()

    objects = np.array([Trap()], object)
    bodies = [pickle.dumps(Trap()), npy_bytes(objects), npy_bytes(objects.astype([("a", object)]))]
    for body in [*bodies, npz(data=objects), npz(shape=objects), npz(format=objects)]:
        for filename in ("a.npy", "a.npz"):
            refusal(BetahatError, body, filename=filename)
    assert not witness.exists()


def samples():
    frame = HOUSES.assign(sold=np.arange(6).astype("M8[D]"), new=[True, False] * 3)
    bodies = {form: write(frame) for form, write in WRITERS.items()}
    return bodies | {
        "semicolons": frame.to_csv(sep=";", decimal=",", quoting=1).encode("cp1252"),
        "utf-16": frame.to_csv().encode("utf-16"),
        "gzip": gzip.compress(bodies["csv"]),
        "matrix": npy_bytes(np.eye(3)),
        "npz": written(lambda file: sparse.save_npz(file, sparse.csr_array(np.eye(3)))),
        "svmlight": written(lambda file: dump_svmlight_file(np.eye(3), [1, 2, 3], file)),
    }


SAMPLES = samples()


def mutated(body, random):
    if body.startswith(b"PK") and random.random() < 0.7:  # Otherwise the checksum catches nearly all.
        members = unzipped(body)
        name = random.choice([name for name in members if "sheet" in name or name.endswith(".npy")])
        return zipped(members | {name: mutated(members[name], random)})
    data = bytearray(body)
    for _ in range(random.integers(1, 4)):
        start = random.integers(len(data) + 1)
        removed, added = [(1, 1), (1, 1), (1, 1), (0, 2), (4, 0), (len(data), 0)][random.integers(6)]
        data[start : start + removed] = random.bytes(added)
    return bytes(data)


def use(table):
    """Calls everything that a fit would, each as far as the cells allow."""
    counts = table.count_cells()
    assert (counts[:5].sum(axis=0) == len(table)).all()
    table = table.blank(["3", "Bern"]).take(np.arange(len(table))[::-1])
    for column in range(min(len(table.names), 8)):
        with suppress(BetahatError):
            table.numbers([column])
        with suppress(BetahatError):
            table.days(column, "dmy")
        with suppress(BetahatError):
            table.codes(column, len)


@pytest.mark.parametrize("form", SAMPLES)
def test_damaged_bytes_raise_only_our_errors(form):
    random, refused = np.random.default_rng(0), 0
    for _ in range(100):
        try:
            tables = read(mutated(SAMPLES[form], random), max_bytes=LIMIT)
        except BetahatError:
            refused += 1
        else:
            for table in tables:
                use(table)
    assert refused


@pytest.mark.parametrize(
    "form", ["xlsx", "parquet", "arrow stream", "arrow file", "npy", "npz", "gzip", "json"]
)
def test_a_file_that_is_cut_short_is_refused(form):
    body = SAMPLES[form]
    with pytest.raises(Unreadable):
        read(body[: len(body) * 9 // 10])
