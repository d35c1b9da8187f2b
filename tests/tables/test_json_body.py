"""The fast way through a JSON body accepts and refuses exactly what the schema does."""

import json
import random

import numpy as np
import pytest

from betahat.errors import BetahatError
from betahat.schemas.base import parse
from betahat.schemas.bodies import FitBody
from betahat.tables import json_body
from betahat.tables.json_rows import table_of

ODD = [
    *("null", "true", '"1"', '"["', '"\\u005b"', "[]", "[1]", "[[1]]", "[1, 2]", "{}", '{"X": [[1]]}'),
    *("NaN", "1e999", "-0", "-0.0", "1e-999", "9007199254740993", "18446744073709551616", "1" + "0" * 400),
    *("01", "1.", "", '"\\ud800"', "[" * 300 + "]" * 300),
]


def body_text(rng):
    def cell():
        return (
            rng.choice(ODD) if rng.random() < 0.03 else repr(rng.choice([rng.gauss(0, 9), rng.randrange(9)]))
        )

    def cells(count):
        return "[" + ", ".join(cell() for _ in range(count + rng.choice([0] * 30 + [-1, 1]))) + "]"

    count, width = rng.randint(1, 3), rng.randint(1, 3)
    members = [("X", "[" + ",".join(cells(width) for _ in range(count)) + "]")]
    members += [("y", rng.choice([cells(count), "[" + ",".join(cells(2) for _ in range(count)) + "]"]))]
    optional = [
        ("sample_weight", cells(count)),
        ("columns", json.dumps(["a[", "b", "c"][:width]).replace("a[", rng.choice(["a[", "a\\u005b"]))),
        ("spec", f'{{"kind": "ridge", "alpha": {cell()}}}'),
        (rng.choice(["X", "y", "\\u0058", "name", "other"]), rng.choice([*ODD, "[[7]]"])),
    ]
    members += [member for member in optional if rng.random() < 0.25]
    rng.shuffle(members)
    text = "{" + ", ".join(f'"{key}": {value}' for key, value in members) + "}"
    return (
        rng.choice([""] * 30 + [" ", "\ufeff"]) + text + rng.choice([""] * 30 + ["\n", "x", "{}"])
    ).encode()


def outcome(read, text):
    try:
        body = read(FitBody, text)
        table, header = table_of(body)
        columns = [table.numbers([column])[:, 0].tolist() for column in range(len(table.names))]
    except BetahatError as error:
        return error.code, error.detail
    return header, body.spec, body.name, np.nan_to_num(columns, nan=-7e77).tolist()


@pytest.mark.parametrize("seed", range(4))
def test_lifting_changes_nothing(monkeypatch, seed):
    monkeypatch.setattr(json_body, "LIFT_BYTES", 0)
    rng, lifted = random.Random(seed), 0
    for _ in range(2_500):
        text = body_text(rng)
        assert outcome(json_body.parse_body, text) == outcome(parse, text), text
        lifted += json_body.lift(text, {"X": (2,)}) is not None
    assert 1_000 < lifted < 2_400


def test_a_bracket_hidden_in_an_escape_cannot_pay_for_a_nested_list():
    assert json_body.lift(b'{"X": [[[1], 2]], "columns": ["\\u005b", "b"]}', {"X": (2,)}) is None
