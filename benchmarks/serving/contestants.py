"""The servers, each with the same model and on the same core."""

import json
import sys
from contextlib import contextmanager
from importlib.util import find_spec

import joblib

from benchmarks import servers
from benchmarks.client import HOST
from benchmarks.harness import Contestant, Missing
from benchmarks.processes import FIRST_CORE, ROOT, temporary_folder
from tests.server import free_port

from . import model

ONNX, MLSERVER = "FastAPI with onnxruntime", "MLServer"
MLSERVER_COMMAND = ROOT / ".venv-mlserver" / "bin" / "mlserver"
ADVICE = "run `make peers`"


@contextmanager
def betahat(name="betahat", **options):
    with servers.betahat(name, FIRST_CORE, **options) as server:
        server.send(model.fit_request())
        server.settle()
        yield server


def empty_app():
    return servers.asgi_app("empty ASGI app", f"{__package__}.empty_app:app", core=FIRST_CORE)


def bare_server():
    port, fitted = free_port(), model.estimator()
    arguments = map(str, [port, fitted.intercept_, *fitted.coef_])
    command = [sys.executable, "-m", f"{__package__}.bare_server", *arguments]
    return servers.serving("bare socket", command, port, "/", core=FIRST_CORE)


@contextmanager
def onnx_service():
    if not find_spec("skl2onnx"):
        raise Missing(ADVICE)
    from skl2onnx import to_onnx

    with temporary_folder() as folder:
        file = folder / "model.onnx"
        file.write_bytes(to_onnx(model.estimator(), model.problem().x[:1]).SerializeToString())
        app, variables = f"{__package__}.onnx_app:app", {"ONNX_MODEL": str(file)}
        with servers.asgi_app(ONNX, app, core=FIRST_CORE, variables=variables) as server:
            yield server


@contextmanager
def mlserver():
    """Without its worker pool, access log, metrics and compression, which each slow it."""
    if not MLSERVER_COMMAND.exists():
        raise Missing(ADVICE)
    port = free_port()
    addresses = {"host": HOST, "http_port": port, "grpc_port": free_port()}
    tuning = {"parallel_workers": 0, "debug": False, "metrics_endpoint": None, "gzip_enabled": False}
    about = {"name": model.NAME, "implementation": "mlserver_sklearn.SKLearnModel"}
    with temporary_folder() as folder:
        (folder / "settings.json").write_text(json.dumps(addresses | tuning))
        (folder / "model-settings.json").write_text(json.dumps(about))
        joblib.dump(model.estimator(), folder / "model.joblib")
        command, ready_path = [MLSERVER_COMMAND, "start", folder], f"/v2/models/{model.NAME}/ready"
        with servers.serving(MLSERVER, command, port, ready_path, core=FIRST_CORE, folder=folder) as server:
            yield server


def peers(stack, x, enter):
    """`enter(server, question)` for each peer, started on `stack`. A missing one says so in its turn."""

    def entry(name, start, question):
        try:
            return enter(stack.enter_context(start()), question)
        except Missing as reason:
            return _absent(name, reason)

    return [
        entry(ONNX, onnx_service, model.as_matrix(x, "/predict")),
        entry(MLSERVER, mlserver, model.as_json_tensor(x)),
    ]


def _absent(name, reason):
    def run():
        raise reason

    return Contestant(name, run)
