"""A pass over the rows on Dask: each part is read where a worker is free, and the results merge in a tree."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial, reduce
from typing import Any, TypeVar

from ..errors import BetahatError, Unavailable

Result = TypeVar("Result")
PATIENCE_SECONDS = 15
FAN_IN = 8

_clients: dict[str, Any] = {}


def run_on_cluster(
    address: str,
    tasks: Sequence[Callable[[], Result]],
    merge: Callable[[Result, Result], Result],
    progress: Callable[[float], None],
) -> Result:
    try:
        import distributed
        from distributed.client import ClosedClientError
    except ImportError as error:
        raise Unavailable(
            "extra_missing", "A cluster needs the extra `dask`: pip install '.[dask]'"
        ) from error

    try:
        if address not in _clients or _clients[address].status != "running":
            _clients[address] = distributed.Client(address, timeout=PATIENCE_SECONDS, set_as_default=False)
        client = _clients[address]
        level = client.map(_outcome, tasks, pure=False)
        pending = set(level)
        while len(level) > 1:
            groups = [level[start : start + FAN_IN] for start in range(0, len(level), FAN_IN)]
            level = [client.submit(_merged, merge, group, pure=False) for group in groups]
        while not _has_ended(level[0]):
            _check_alive(client)
            # A future that is let go frees its result on the cluster, once it has been merged.
            pending = {future for future in pending if not future.done()}
            progress(1 - len(pending) / len(tasks))
        result: Result | BetahatError = level[0].result(PATIENCE_SECONDS * 4)
    except FileNotFoundError as error:
        raise Unavailable(
            "cluster_unavailable",
            "A Dask worker cannot find the rows. Give it the data folder under the same path.",
        ) from error
    except (OSError, distributed.CancelledError, distributed.KilledWorker, ClosedClientError) as error:
        raise Unavailable(
            "cluster_unavailable",
            "The Dask scheduler does not answer, or has no worker that lasts. Check the cluster.",
        ) from error
    if isinstance(result, BetahatError):
        raise result
    return result


def _outcome(task: Callable[[], Result]) -> Result | BetahatError:
    """A refusal travels as a value, so that the first part's is reported and not the quickest one's."""
    try:
        return task()
    except BetahatError as error:
        return error


def _merged(merge: Callable[[Any, Any], Any], outcomes: Sequence[Any]) -> Any:
    refusals = [outcome for outcome in outcomes if isinstance(outcome, BetahatError)]
    return refusals[0] if refusals else _outcome(partial(reduce, merge, outcomes))


def _has_ended(future: Any) -> bool:
    """Waits a little for it."""
    with suppress(TimeoutError):
        future.exception(timeout=0.25)
    return bool(future.done())


def _check_alive(client: Any) -> None:
    """Raises TimeoutError for a scheduler that has no worker, and also for one that is frozen."""
    client.sync(client.wait_for_workers, 1, callback_timeout=PATIENCE_SECONDS)
