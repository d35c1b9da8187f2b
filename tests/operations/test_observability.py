import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.operations.support import ONE_ROW, at_once, job_when, metric, rows, start_job
from tests.server import Server, wait_for

PREDICTIONS = 'betahat_request_seconds_count{method="POST",route="/v1/models/{ref}/predict",status="200"}'


@pytest.mark.parametrize("workers", [1, 2])
def test_metrics_count_all_requests_under_a_bounded_set_of_labels(tmp_path, workers):
    with Server(tmp_path / "data", workers=workers) as server:
        server.headers["Connection"] = "close"
        wait_for(lambda: server.log.read_text().count("startup complete") == workers, 120)

        def use(number):
            server.predict(server.fit(rows(), f"odd{number}"), ONE_ROW)
            server.get(f"/odd{number}")
            server.get(f"/v1/jobs/odd{number}")
            server.request(["PATCH", "OPTIONS", "PURGE"][number % 3], f"/v1/models/odd{number}")

        at_once(use, range(12))
        wait_for(lambda: metric(server, PREDICTIONS) == 12)
        assert metric(server, "betahat_models") == 12
        text = server.get("/metrics").text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    assert "odd" not in text
    assert {name for sample in samples for name in sample.labels} == {"method", "route", "status", "le"}
    assert {sample.labels.get("method") for sample in samples} == {None, "GET", "POST", "other"}


def test_the_log_is_json_with_request_ids_and_without_cells_or_keys(tmp_path):
    records = [{"town": f"hush-town-{row % 2}", "size": 9876543.0 + row, "y": row**2} for row in range(20)]
    with Server(tmp_path / "data", api_key="hush-key", read_key="hush-read", log_level="debug") as server:
        card = server.fit({"records": records}, target="y")
        route = f"/v1/models/{card['ref']}/predict"
        job_when(server, start_job(server, {"records": records, "spec": {"target": "town"}}), "failed")
        replies = [
            server.post(route, json={"records": records}, headers={"X-Request-ID": "from-the-caller"}),
            server.post(route, json={"records": [{"town": "hush-new", "size": 9876543}]}),
            server.post(
                route, content=b"town,size\nhush-town-0,hush-text", headers={"Content-Type": "text/csv"}
            ),
            server.post(
                route, content=b"hush-form", headers={"Content-Type": "multipart/form-data; boundary=b"}
            ),
            server.post(f"{route}?level=hush-query", json={"records": records}),
            server.get("/v1/models", headers={"Authorization": "Bearer hush-wrong"}),
            server.delete(f"/v1/models/{card['ref']}", headers={"Authorization": "Bearer hush-read"}),
        ]
    assert [reply.status_code for reply in replies] == [200, 422, 422, 400, 422, 401, 403]
    assert replies[0].headers["x-request-id"] == "from-the-caller"
    text = server.log.read_text()
    assert "hush" not in text
    assert "9876543" not in text
    lines = [json.loads(line) for line in text.splitlines()]
    assert all(line.keys() >= {"time", "level", "message"} for line in lines)
    for reply in replies:
        (line,) = (line for line in lines if line.get("request_id") == reply.headers["x-request-id"])
        assert (line["status"], line["path"]) == (reply.status_code, reply.url.path)
