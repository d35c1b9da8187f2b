"""Records that Arrow reads are accepted and refused exactly as those that become Python objects."""

import random

import numpy as np
import pytest

from betahat.errors import BetahatError
from betahat.schemas.base import parse
from betahat.schemas.bodies import FitBody
from betahat.tables import json_body, json_lines
from betahat.tables.files import json_file
from betahat.tables.json_rows import table_of
from betahat.tables.table import Table
from tests.tables.files.support import labels, read
from tests.tables.test_json_body import ODD

TEXTS = [
    *('"u"', '" v "', '"é"', '""', "null", '"NA"', '"2.50"', '"1,200"', '"$3"', '"2024-02-29"', '"TRUE"'),
    *('"\\u00e9\\n"', '"\\ud83d\\ude00"'),
]
TRAPS = [
    '"},{"',
    '"}, {"',
    '"}]"',
    '"a\nb"',
    '"a\tb"',
    '"\\udc00"',
    "Infinity",
    '1, "a": 2',
    '1, "A": 2',
    '1} {"a": 2',
]


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    monkeypatch.setattr(json_body, "RECORDS_BYTES", 100)
    monkeypatch.setattr(json_lines, "SAMPLE_BYTES", 100)


def records(rng):
    def record():
        cells = {"a": repr(rng.choice([rng.gauss(0, 9), rng.randrange(9), 1e-300])), " b": rng.choice(TEXTS)}
        if rng.random() < 0.07:
            cells[rng.choice(["a", " b", "b", "c"])] = rng.choice(ODD + TRAPS)
        kept = [f'"{key}": {cell}' for key, cell in cells.items() if rng.random() < 0.97]
        return rng.choice(["null", "3", "[]"]) if rng.random() < 0.005 else "{" + ", ".join(kept) + "}"

    return [record() for _ in range(rng.randint(5, 9))]


def contents(tables):
    def attempt(read, *arguments):
        try:
            return read(*arguments)
        except BetahatError as error:
            return error.code

    def numbers(column):
        return np.nan_to_num(tables[0].numbers([column]), nan=-7e77).tolist()

    columns = range(len(tables[0].names))
    cells = [(attempt(numbers, column), attempt(labels, tables, column)) for column in columns]
    return tuple(tables[0].names), tables[0].count_cells().tolist(), cells


def body_outcome(read, text):
    try:
        body = read(FitBody, text)
        table, header = table_of(body)
    except BetahatError as error:
        return (error.code, error.detail), False
    return (header, body.name, contents([table])), isinstance(body.records, Table)


@pytest.mark.parametrize("seed", range(2))
def test_records_in_a_body(seed):
    rng, by_arrow = random.Random(seed), 0
    for _ in range(1_500):
        listed = "[" + rng.choice([",", ", ", ",\r\n  "]).join(records(rng)) + "]"
        shape = rng.choice(
            ['{"records": %s}', '{"name": "n", "records":\n%s }'] * 10
            + ['{"spec": {"records": %s}}', '{"records": %s, "records": [{"a": 1}]}', '{"records": %s}}']
        )
        text = (shape % listed).encode()
        outcome, lifted = body_outcome(json_body.parse_body, text)
        assert outcome == body_outcome(parse, text)[0], text
        by_arrow += lifted
    assert 500 < by_arrow < 1_400


def test_lines_in_a_file(monkeypatch):
    def outcome(text):
        try:
            return contents(read(text, media_type="application/jsonl"))
        except BetahatError as error:
            return error.code, error.detail

    rng = random.Random(0)
    texts = [rng.choice(["\n", "\r\n"]).join([*records(rng), *rng.choice([[], [""]])]) for _ in range(1_500)]
    assert 500 < sum(json_lines.uniform_lines(text.encode()) is not None for text in texts) < 1_400
    outcomes = list(map(outcome, texts))
    monkeypatch.setattr(json_file, "uniform_lines", lambda _: None)
    for text, expected in zip(texts, outcomes, strict=True):
        assert outcome(text) == expected, text


@pytest.mark.parametrize("held_bytes", [0, 2**20])
def test_keys_that_come_in_later_blocks(held_bytes, monkeypatch):
    monkeypatch.setattr(json_file, "_BLOCK_BYTES", 1_000)
    monkeypatch.setattr(json_file, "_HELD_BYTES", held_bytes)
    tables = read('{"a": 1}\n' * 500 + '{"b": "u", "a": 2}\n' * 500)
    assert (labels(tables, 0), labels(tables, 1)) == (["1"] * 500 + ["2"] * 500, [""] * 500 + ["u"] * 500)
