"""The export that /docs offers for import: a model of house prices, with only the fields that it needs."""

from ..schemas.exchange import FORMAT, FORMAT_VERSION

_COLUMNS, _COEFFICIENTS = ["rooms", "area"], [20.0, 2.8]
EXPORT = {
    "format": FORMAT,
    "format_version": FORMAT_VERSION,
    "name": "imported-example",
    "card": {
        "spec": {"kind": "ridge", "alpha": 1.0, "standardize": False, "target": "price"},
        "alpha": 1.0,
        "n_samples": 6,
        "features": _COLUMNS,
        "targets": ["price"],
        "inputs": _COLUMNS,
        "intercept": 14.0,
        "coefficients": _COEFFICIENTS,
        "metrics": {"train": {"r2": 0.99, "rmse": 3.5}},
        "warnings": [],
    },
    "formula": {
        "encoding": {"inputs": _COLUMNS, "terms": _COLUMNS, "targets": ["price"]},
        "coefficients": [_COEFFICIENTS],
        "offsets": [14.0],
        "means": [3.5, 86.5],
    },
}
