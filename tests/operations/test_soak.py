import os
import time

import psutil

from tests.operations.support import (
    ONE_ROW,
    csv_of,
    job_when,
    meanwhile,
    point,
    rows,
    start_job,
    wait_until_tidy,
)
from tests.operations.traffic import Writer
from tests.server import Server, ok, wait_for

SECONDS = float(os.environ.get("SOAK_SECONDS", "4"))
# Pools of threads and connections grow to their fixed sizes as chance has it.
SLACK = {"megabytes": 25, "files": 16, "threads": 14}


def usage(processes):
    return {
        "megabytes": sum(process.memory_info().rss for process in processes) // 2**20,
        "files": sum(process.num_fds() for process in processes),
        "threads": sum(process.num_threads() for process in processes),
    }


def test_memory_files_and_threads_stay_flat(tmp_path):
    with Server(tmp_path / "data") as server:
        card, writer, many, rounds = (
            server.fit(rows(), "steady"),
            Writer(server, "busy"),
            rows(count=2_000),
            [],
        )

        def read():
            server.predict(card, ONE_ROW, interval="prediction")
            server.predict(card, {"X": many["X"]})
            ok(server.post("/v1/models/steady/predict", files={"file": ("rows.csv", csv_of(rows()))}))
            assert server.post("/v1/models/steady/predict", json={"X": [["text"]]}).status_code == 422
            assert (
                server.get(f"/v1/models/absent{len(rounds)}", headers={"Connection": "close"}).status_code
                == 404
            )
            assert server.get("/metrics").is_success

        def work():
            job = start_job(server, rows() | {"spec": {"kind": "lasso"}})
            assert server.delete(
                f"/v1/models/{job_when(server, job, 'succeeded')['result']['ref']}"
            ).is_success
            ok(server.get("/v1/models/steady/path"))
            ok(point(server, "steady", "live", 1))
            rounds.append(job)

        def soak(seconds):
            end, goal = time.monotonic() + seconds, len(rounds) + 25
            with meanwhile(read, work, writer.step):
                wait_for(lambda: time.monotonic() > end and len(rounds) >= goal, seconds + 300)
            wait_until_tidy(server)
            return usage(processes)

        processes = [psutil.Process(server.process.pid), *server.workers()]
        before, after = soak(SECONDS / 4), soak(SECONDS * 3 / 4)
        writer.check()
    print(f"{len(rounds)} rounds and {writer.answered} writes: {before}, then {after}")
    assert all(after[name] - before[name] <= slack for name, slack in SLACK.items())
