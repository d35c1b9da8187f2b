import os
import random
import signal
import time
from functools import partial
from pathlib import Path

import httpx

from tests.operations.support import job_when, meanwhile, rows, slow_fit, start_job, wait_until_tidy
from tests.operations.traffic import Writer, check_whole
from tests.server import Server, wait_for

ROUNDS = int(os.environ.get("KILL_ROUNDS", "3"))


def step_until_dead(writer):
    try:
        writer.step()
    except httpx.TransportError:
        time.sleep(0.05)


def test_what_was_acknowledged_outlives_kill_9(tmp_path):
    moments = random.Random(0)
    with Server(tmp_path / "data") as server:
        writers = [Writer(server, name) for name in "abc"]
        for _ in range(ROUNDS):
            goal = sum(writer.answered for writer in writers) + moments.randrange(15, 40)
            with meanwhile(*(partial(step_until_dead, writer) for writer in writers)):
                wait_for(lambda goal=goal: sum(writer.answered for writer in writers) >= goal, 120)
                server.stop(signal.SIGKILL)
            server.start()
            for writer in writers:
                writer.check()
            check_whole(server)
            wait_until_tidy(server)
    assert all(writer.kept and writer.deleted for writer in writers)
    assert "Internal error" not in server.log.read_text()


def test_jobs_at_a_kill_are_reported_failed_and_their_worker_ends(tmp_path):
    with Server(tmp_path / "data") as server:
        jobs = [start_job(server, slow_fit()), start_job(server, rows())]
        wait_for(lambda: job_when(server, jobs[0], "running")["progress"] > 0.5, 120)
        server.stop(signal.SIGKILL)
        # After a power cut, not even the dead process's lock need be there.
        for lock in (server.data_dir / "scratch").glob("*.lock"):
            lock.unlink()
        server.start()
        assert [job_when(server, job, "failed")["error"]["code"] for job in jobs] == ["interrupted"] * 2
        assert server.get("/v1/models/slow").status_code == 404
        wait_until_tidy(server)


def test_nothing_outlives_a_killed_parent_of_several_workers(tmp_path):
    with Server(tmp_path / "data", workers=2) as server:
        server.fit(rows())
        wait_for(lambda: len(server.workers()) == 4, 120)
        metrics = Path(server.workers()[0].environ()["PROMETHEUS_MULTIPROC_DIR"])
        assert metrics.is_dir()
        server.stop(signal.SIGKILL)
        assert not metrics.exists()
        assert not list((server.data_dir / "scratch").iterdir())
