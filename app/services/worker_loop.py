"""What a worker process does: one task after another, until its parent ends."""

import multiprocessing
import os
import pkgutil
import signal
import threading
from collections.abc import Callable
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any

from threadpoolctl import threadpool_limits

from ..errors import BetahatError, Fault, TooLarge
from ..logs import start_logging
from ..problems import stack_of
from .allocator import KEPT_SECONDS, keep_arrow_memory, keep_freed_memory, release_arrow_memory
from .workspace import Progress, Workspace

# A function of a workspace and further arguments, or its name under `services.tasks`, as "module:function".
Task = Callable[..., Any] | str
_TASKS = f"{__package__}.tasks"


def serve(pipe: Connection, threads: int) -> None:
    """Answers a task with floats, its progress from 0, and then with the result of `_attempt`."""
    # Signals to the server's group are not for its workers, whose fits it may want to finish first.
    os.setpgrp()
    # Predictions come before fits.
    os.nice(5)
    end_with_parent(signal.SIGKILL)
    start_logging("warning")
    keep_freed_memory(128 * 2**20)
    keep_arrow_memory()
    pkgutil.resolve_name(f"{_TASKS}.warm_up:warm_up")()
    # BLAS threads spin while they wait, so more of them than free cores make a fit many times slower.
    threadpool_limits(threads)
    while True:
        try:
            if not pipe.poll(KEPT_SECONDS):
                release_arrow_memory()
            task, workspace, arguments, reports = pipe.recv()
        except EOFError:
            return
        pipe.send(0.0)
        progress = Progress(pipe.send if reports else None)
        pipe.send(_attempt(task, replace(workspace, progress=progress), arguments))
        del arguments


def _attempt(task: Task, workspace: Workspace, arguments: tuple[Any, ...]) -> tuple[bool, Any]:
    try:
        function = pkgutil.resolve_name(f"{_TASKS}.{task}") if isinstance(task, str) else task
        return True, function(workspace, *arguments)
    except BetahatError as error:
        return False, error
    except MemoryError:
        return False, TooLarge(
            "out_of_memory", "The work needs more memory than there is. Send fewer columns."
        )
    except Exception as error:
        return False, error if isinstance(error, OSError) and error.errno else Fault(stack_of(error))


def end_with_parent(how: signal.Signals) -> None:
    """A process that another has spawned must not outlive it, even if that one is killed outright."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), how)

    threading.Thread(target=watch, daemon=True).start()
