"""The routes that take no rows, and the console's pages, for a model and for one ten times as wide."""

from benchmarks import samples
from benchmarks.client import ARROW, Request, json_request, raw_request
from benchmarks.servers import warm_betahat

from .judging import at_two_sizes, times

N_ROWS, WIDTHS = 4_000, (30, 300)
# The summary that these routes read has a cell for each pair of features.
MOST_GROWTH = 100
_PLOTS = ("path.svg", "cv.svg", "coefficients.svg", "residuals.svg", "geometry.svg?x=x0&y=x1", "path.png")
PATHS = [
    "/v1/models",
    "/v1/models/{lasso}",
    "/v1/models/{lasso}/versions",
    "/v1/models/{lasso}/coefficients",
    "/v1/models/{lasso}/path",
    "/v1/models/{lasso}/path?alphas=knots",
    "/v1/models/{linear}/summary",
    "/v1/models/{linear}/diagnostics",
    *(f"/v1/models/{{lasso}}/export?format={form}" for form in ("json", "onnx", "sql")),
    *(f"/v1/models/{{lasso}}/plots/{plot}" for plot in _PLOTS),
    "/v1/datasets/{dataset}",
    "/v2/models/{lasso}",
    "/metrics",
    "/",
    "/console/models",
    "/console/datasets",
    "/console/datasets/{dataset}",
    "/console/models/{lasso}",
    "/console/models/{lasso}/versions",
    "/console/models/{linear}/coefficients",
    "/console/models/{lasso}/path",
]


def at_two_widths():
    with warm_betahat() as server:
        small, large = (dict(_times(server, width)) for width in WIDTHS)
    for job in small:
        yield at_two_sizes("{}: {}; {} features".format(job, *WIDTHS), small[job], large[job], MOST_GROWTH)


def _times(server, width):
    problem = samples.rounded_problem(N_ROWS, width)
    content = samples.to_arrow(samples.table_of(problem.x, problem.y))
    names = {"dataset": server.ask(raw_request("/v1/datasets", content, ARROW))["id"]}
    for kind in ("linear", "lasso"):
        body = {"dataset": names["dataset"], "spec": {"kind": kind, "target": "y"}}
        names[kind] = server.ask(json_request("/v1/models", body))["name"]
    requests = {f"GET {path}": Request(path.format(**names), method="GET") for path in PATHS}
    export = server.ask(Request(f"/v1/models/{names['linear']}/export?summary=true", method="GET"))
    requests["POST /v1/models/import"] = json_request("/v1/models/import", export)
    for job, request in requests.items():
        yield job, times(server.contestant(request, None))
