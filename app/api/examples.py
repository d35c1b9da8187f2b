"""The requests that /docs offers. The first makes the model `example`, which the others use."""

HOUSES = {
    "records": [
        {"rooms": 2, "area": 48, "price": 191},
        {"rooms": 3, "area": 70, "price": 268},
        {"rooms": 3, "area": 82, "price": 301},
        {"rooms": 4, "area": 95, "price": 366},
        {"rooms": 5, "area": 104, "price": 402},
        {"rooms": 4, "area": 120, "price": 431},
    ]
}
FIT = {"name": "example", "spec": {"kind": "linear", "target": "price"}} | HOUSES
PATH = {"spec": {"kind": "lasso", "target": "price", "alphas": "knots"}} | HOUSES
PREDICT = {"records": [{"rooms": 3, "area": 75}]}
