"""The `betahat` command."""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from .errors import BetahatError, CannotStart, listing
from .settings import PREFIX, Settings

DataDir = Annotated[
    Path | None, typer.Option(help="Where models and datasets are kept. [default: the user's data folder]")
]

commands = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)


@commands.callback()
def about() -> None:
    """Linear, ridge, lasso and elastic-net regression as a REST service.

    Every setting is also an environment variable, BETAHAT_<NAME>.
    """


@commands.command()
def serve(
    host: Annotated[
        str | None, typer.Option(help="Beyond loopback, a key is required. [default: 127.0.0.1]")
    ] = None,
    port: Annotated[int | None, typer.Option(help="[default: 8000]")] = None,
    workers: Annotated[int | None, typer.Option(help="Serving processes. [default: 1]")] = None,
    data_dir: DataDir = None,
) -> None:
    """Serve the API and the console."""
    import uvicorn

    from .api.connections import Connection
    from .logs import start_logging

    settings = _settings(host=host, port=port, workers=workers, data_dir=data_dir)
    start_logging(settings.log_level)
    # After its drain, uvicorn raises the signal again, which would look like a failure.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ExitStack() as cleanup:
        if settings.workers == 1:
            from .main import create_app

            app = create_app()
        else:
            _check_storage(settings)
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = cleanup.enter_context(
                TemporaryDirectory(prefix="betahat-metrics-")
            )
        uvicorn.run(
            app if settings.workers == 1 else f"{__package__}.main:create_app",
            factory=settings.workers > 1,
            host=settings.host,
            port=settings.port,
            workers=settings.workers,
            http=Connection,
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=settings.idle_timeout_seconds,
            # The service ends its own work first, so that those requests still get their answer.
            timeout_graceful_shutdown=settings.drain_seconds + 2,
            timeout_worker_healthcheck=60,
        )


@commands.command()
def backup(file: Path, data_dir: DataDir = None) -> None:
    """Write all models, aliases and datasets to FILE. Servers may go on running."""
    from .storage.backup import back_up

    _transfer("Backed up", back_up, file, data_dir)


@commands.command()
def restore(file: Path, data_dir: DataDir = None) -> None:
    """Fill an empty data folder and database from the backup in FILE."""
    from .storage.restore import restore as restore_backup

    _transfer("Restored", restore_backup, file, data_dir)


@commands.command("compile")
def compile_kernels() -> None:
    """Compile the numerical kernels now, so that the first fit does not wait for them."""
    from .services.tasks.warm_up import warm_up

    warm_up()


def main() -> None:
    try:
        commands()
    except (CannotStart, BetahatError, OSError) as error:
        sys.exit(f"betahat: {error}")


def _settings(**options: object) -> Settings:
    """Options go into the environment, where the serving processes find them too."""
    os.environ.update(
        {PREFIX + name.upper(): str(value) for name, value in options.items() if value is not None}
    )
    try:
        return Settings()
    except ValidationError as error:
        causes = (f"{PREFIX}{str(cause['loc'][0]).upper()}: {cause['msg']}." for cause in error.errors())
        raise CannotStart(" ".join(causes)) from None


def _transfer(done: str, transfer: Callable[..., Any], file: Path, data_dir: Path | None) -> None:
    from .storage.folder import Folder

    settings = _settings(data_dir=data_dir)
    contents = transfer(Folder(settings.data_dir), settings.database_url, file)
    typer.echo(f"{done} {contents.versions:,} model versions and {contents.datasets:,} datasets.")
    if contents.incomplete:
        typer.echo(f"These have lost their file of arrays: {listing(contents.incomplete)}.", err=True)


def _check_storage(settings: Settings) -> None:
    """Fails once and clearly, where each serving process would fail over and over."""
    from .api.access import Access
    from .storage.database import Database
    from .storage.folder import Folder

    Database(Folder(settings.data_dir), settings.database_url).close()
    Access(settings)
