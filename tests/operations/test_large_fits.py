"""Streamed, updated and distributed fits equal the fit in memory."""

import json
import os

import numpy as np
import pandas as pd
import pytest

from tests.operations.dask_cluster import Cluster
from tests.operations.support import frozen, job_when, start_job
from tests.server import Server, ok, wait_for

SPECS = {
    "linear": {"weight": "w", "holdout": {"test_size": 0.2}},
    "ridge": {"kind": "ridge", "cv": {"folds": 4, "split": "blocks"}},
    "lasso": {"kind": "lasso", "weight": "w"},
    "elastic_net": {"kind": "elastic_net", "alpha": 0.01, "standardize": True},
}
COMMON = {"target": "y", "missing": "impute"}


def block(number, count=250):
    """Later blocks lie thousands of deviations from the first, and each in a direction of its own."""
    random = np.random.default_rng(number)
    x = random.normal(size=(count, 4)) + 1e3 * number * random.normal(size=4)
    frame = pd.DataFrame(x).add_prefix("x").assign(w=random.uniform(0.5, 2, count))
    frame["town"] = random.choice(["north", "south", "west"], count)
    frame["y"] = x @ [1.5, -2, 0, 0.3] + 400 * (frame["town"] == "west") + 100 * random.normal(size=count)
    frame["gapped"] = np.where(random.random(count) < 0.1, np.nan, random.normal(size=count))
    return frame


# More parts than one merge takes, so the tree has two levels.
BLOCKS = [block(number) for number in range(10)]


def records(*frames):
    return {"records": pd.concat(frames).replace({np.nan: None}).to_dict("records")}


def assert_same_fit(card, expected):
    def numbers(card):
        scores = [score for scores in card["metrics"].values() for score in scores.values()]
        curve = np.ravel(card["cv"]["mse"]) if card.get("cv") else []
        return [
            card["n_samples"],
            card["alpha"] or 0,
            card["intercept"],
            *card["coefficients"],
            *scores,
            *curve,
        ]

    assert card["features"] == expected["features"]
    np.testing.assert_allclose(numbers(card), numbers(expected), rtol=1e-9, atol=1e-9)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("blocks")
    for number, frame in enumerate(BLOCKS):
        if number % 2:
            frame.to_csv(root / f"{number}.csv", index=False)
        else:
            frame.to_parquet(root / f"{number}.parquet")
    return root


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("dask")) as running:
        yield running


@pytest.fixture(scope="module")
def alone(root, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("alone") / "data", data_roots=root) as server:
        yield server


@pytest.fixture(scope="module")
def clustered(root, cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clustered") / "data"
    with Server(folder, data_roots=root, dask_scheduler=cluster.address) as server:
        yield server
    assert all(
        json.loads(line)["message"] != "Internal error" for line in server.log.read_text().splitlines()
    )


def located(server):
    return {"dataset": ok(server.post("/v1/datasets", json={"location": "."}), 201)["id"]}


def in_memory(server, kind):
    return server.fit(records(*BLOCKS), **COMMON, **SPECS[kind])


@pytest.mark.parametrize("kind", SPECS)
def test_streamed(alone, kind):
    assert_same_fit(alone.fit(located(alone), **COMMON, **SPECS[kind]), in_memory(alone, kind))


@pytest.mark.parametrize("kind", SPECS)
def test_updated(alone, kind):
    spec = {"kind": kind, "target": "y", "weight": "w", "exclude": ["gapped"]}
    spec |= {} if kind == "linear" else {"alpha": 0.01, "standardize": True}
    card = alone.fit(records(BLOCKS[0]), **spec)
    for frame in BLOCKS[1:]:
        card = ok(alone.post(f"/v1/models/{card['ref']}/update", json=records(frame)), 201)
    assert_same_fit(card, alone.fit(records(*BLOCKS), **spec))


@pytest.mark.parametrize("kind", SPECS)
def test_on_dask(alone, clustered, cluster, kind):
    dataset, before = located(clustered), sum(cluster.tasks_done())
    assert_same_fit(clustered.fit(dataset, **COMMON, **SPECS[kind]), in_memory(alone, kind))
    assert sum(cluster.tasks_done()) >= before + len(BLOCKS)


def test_an_upload_in_several_parts(alone, clustered, cluster, tmp_path):
    frame = pd.concat([block(number, 100_000) for number in range(5)]).drop(columns="gapped")
    frame.to_parquet(file := tmp_path / "rows.parquet", index=False, row_group_size=100_000)
    x = frame.drop(columns=["y", "town"])
    expected = alone.fit(
        {"X": x.to_numpy().tolist(), "columns": list(x), "y": frame["y"].tolist()}, kind="lasso"
    )
    before = sum(cluster.tasks_done())
    for server in (alone, clustered):
        dataset = ok(server.post("/v1/datasets", files={"file": file.read_bytes()}), 201)["id"]
        assert len(list((server.data_dir / "datasets" / dataset).glob("*.arrow"))) > 1
        assert_same_fit(
            server.fit({"dataset": dataset}, kind="lasso", target="y", exclude=["town"]), expected
        )
    assert sum(cluster.tasks_done()) > before


def test_an_error_on_the_cluster_is_the_error_of_one_machine(alone, clustered):
    """Every part has a gap, and they are read in any order."""
    here, dataset = ok(alone.try_fit(located(alone), target="y"), 422), located(clustered)
    assert [ok(clustered.try_fit(dataset, target="y"), 422) for _ in range(5)] == [here] * 5


def test_cancelling_takes_the_tasks_off_the_cluster(clustered, cluster):
    dataset = located(clustered)
    with frozen(*cluster.workers):
        job = start_job(clustered, dataset | {"spec": COMMON})
        wait_for(cluster.tasks_assigned, 120)
        ok(clustered.delete(f"/v1/jobs/{job}"))
        wait_for(lambda: not cluster.tasks_assigned())


def test_a_dask_worker_is_killed_in_the_middle(alone, clustered, cluster):
    dataset, doomed = located(clustered), cluster.workers[0]
    assert all(cluster.tasks_done())
    address = {pid: address for address, pid in cluster.client.run(os.getpid).items()}[doomed.pid]
    with frozen(doomed):
        job = start_job(clustered, dataset | {"spec": COMMON | SPECS["lasso"]})
        wait_for(lambda: cluster.client.processing()[address], 120)
        doomed.kill()
    assert_same_fit(job_when(clustered, job, "succeeded")["result"], in_memory(alone, "lasso"))


def test_a_scheduler_that_dies_fails_only_the_fits_on_it(clustered, cluster):
    dataset = located(clustered)
    with frozen(*cluster.workers):
        job = start_job(clustered, dataset | {"spec": COMMON})
        wait_for(cluster.tasks_assigned, 120)
        cluster.client.close()
        cluster.scheduler.kill()
    assert job_when(clustered, job, "failed")["error"]["code"] == "cluster_unavailable"
    assert in_memory(clustered, "linear")["n_samples"] == 2_000
