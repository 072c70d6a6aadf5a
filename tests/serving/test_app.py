"""What every request passes through, and the routes that change nothing."""

import json
import tracemalloc

import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from nextpick.serving.app import create_app
from nextpick.serving.request_log import RequestLog
from tests.commands import ROOT


@pytest.fixture(scope="module")
def client(piagnn):
    return TestClient(create_app(piagnn), base_url="http://127.0.0.1")


def test_lists_and_reasons_are_those_of_the_python_calls(client, piagnn):
    asker = {"session": ["P0003", 404], "user": "u1"}
    answer = client.post("/recommend", json=asker | {"k": 3, "deny": ["P0003"]}).json()
    expected = piagnn.recommend([asker["session"]], 3, ["u1"], deny=["P0003"])
    assert answer.pop("list_id") != client.post("/recommend", json=asker).json()["list_id"]
    assert answer == {
        "items": expected[["item", "title", "rank", "score"]].to_dict("records"),
        "fallback": False,
        "unknown_clicks": 1,
        "model_id": piagnn.model_id,
    }
    reasons = client.post("/explain", json=asker | {"item": "P0015"}).json()["reasons"]
    assert reasons == piagnn.explain(asker["session"], "P0015", "u1").to_dict("records")


@pytest.mark.parametrize(
    ("request_", "status", "cause"),
    [
        ({"json": {"session": [], "k": 1_001}}, 422, "body.k"),
        ({"json": {"session": "P0003"}}, 422, "body.session"),
        ({"json": {"session": [], "top": 3}}, 422, "unknown name 'top'"),
        ({"json": {"session": ["a"] * 10_001}}, 422, "at most 10000"),
        ({"json": {"session": ["a\0"]}}, 422, "NUL"),
        ({"json": {"new_events": [{"item": "a"}]}}, 422, "needs a session_id"),
        ({"json": {"session_id": "s", "new_events": [{"item": "a"}]}}, 503, "--journal"),
        ({"content": b"{"}, 422, "JSON"),
        ({"content": b"[" * 100_000}, 422, "JSON"),
        ({"content": rb'{"session": ["\ud800"]}'}, 422, "JSON"),
        ({"content": rb'{"where": {"\ud800": 1}}'}, 422, "JSON"),
        ({"content": b" " * 1_000_001}, 413, "1,000,000 bytes"),
        ({"content": iter([b" " * 600_000] * 2)}, 413, "1,000,000 bytes"),
        ({"json": {"session": []}, "headers": {"Host": "shop.example"}}, 403, "only to localhost"),
        ({"json": {"session": []}, "headers": {"Origin": "https://shop.example"}}, 403, "other sites"),
        ({"json": {"session": []}, "headers": {"Origin": "null"}}, 403, "other sites"),
    ],
)
def test_bad_requests_name_their_cause(client, request_, status, cause):
    answer = client.post("/recommend", **request_)
    assert (answer.status_code, cause in answer.json()["detail"]) == (status, True)


def test_a_wrong_method_is_told_the_right_ones(client):
    allowed = [client.post(path).headers["Allow"] for path in ("/items", "/users/u1", "/")]
    assert [set(methods.split(", ")) for methods in allowed] == [{"GET", "PUT"}, {"DELETE"}, {"GET"}]


def test_a_chunked_request_is_answered(client):
    answer = client.post("/recommend", content=iter([b'\xef\xbb\xbf{"k"', b": 2}"]))
    assert ("content-length" in answer.request.headers, len(answer.json()["items"])) == (False, 2)


@pytest.mark.parametrize(
    "body",
    [
        {"allow": [[]] * 300_000},
        {"deny": [""] * 300_000},
        {"where": {"price": [None] * 190_000}},
        {"where": {str(number): None for number in range(70_000)}},
        {"where": {"price": {str(number): 1 for number in range(90_000)}}},
    ],
)
def test_many_bad_values_are_refused_at_the_first(client, body):
    content = json.dumps(body, separators=",:")
    tracemalloc.start()
    answer = client.post("/recommend", content=content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (answer.status_code, peak < 40e6, answer.text.count("body.") <= 3) == (422, True, True)


def test_a_token_guards_everything_that_holds_data(piagnn):
    client = TestClient(create_app(piagnn, token="secret"))
    statuses = [
        client.get("/items", headers={"Authorization": given}).status_code
        for given in ("", "Bearer wrong", "Bearer secret")
    ]
    assert statuses == [401, 401, 200]
    paths = client.get("/openapi.json").json()["paths"]
    answered = {
        path
        for path, methods in paths.items()
        for method in methods
        if client.request(method, path, json={}).status_code != 401
    }
    assert (answered, len(paths) > 9) == ({"/health"}, True)


def test_health_says_what_a_model_can_do(serve, piagnn, larc_folder):
    models = (
        piagnn,
        ROOT / "tests/stored/format_1/piagnn_pop",
        larc_folder,
        ROOT / "tests/stored/format_1/larc_ease",
    )
    graph, popular, larc, ease = (serve(model, journal=None).get("/health").json() for model in models)
    assert (graph["model_id"], graph["trained_until"]) == (piagnn.model_id, piagnn.trained_until)
    assert ["explain" in health["calls"] for health in (graph, popular, larc, ease)] == [True, False] * 2
    assert ["complete" in health["slots"] for health in (graph, larc)] == [True, False]


@pytest.mark.parametrize("folder", ["piagnn_folder", "larc_folder"])
def test_the_prefilled_requests_work_as_they_are(serve, request, folder):
    client, sent = serve(request.getfixturevalue(folder)), 0
    for path, operations in client.get("/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            if "requestBody" in operation:
                example = operation["requestBody"]["content"]["application/json"]["example"]
                answer, sent = client.request(method, path, json=example), sent + 1
                assert answer.status_code == 200
                assert answer.json().get("items") != []
    assert sent >= 5


def test_metrics_and_the_log_count_requests_and_name_no_one(serve, piagnn_folder, piagnn, tmp_path):
    log = RequestLog(str(tmp_path / "requests.log"))
    client = serve(piagnn_folder, log=log)
    client.post("/events", json={"events": [{"session_id": "carol-1", "item": "P0003", "user": "carol"}] * 2})
    client.post("/recommend", json={"user": "carol", "k": 0})
    client.get("/sessions/carol-1?user=carol")
    client.get("/carol")
    text = client.get("/metrics").text
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert samples["nextpick_events_total", "click"] == 2
    assert samples["nextpick_requests_total", "POST", "/recommend", "422"] == 1
    assert samples["nextpick_request_seconds_count", "/events"] == 1
    assert f'model_id="{piagnn.model_id}"' in text
    log.close()
    written = (tmp_path / "requests.log").read_text()
    assert [(line["route"], line["status"]) for line in map(json.loads, written.splitlines())] == [
        ("/events", 200),
        ("/recommend", 422),
        ("/sessions/{session_id}", 200),
        ("other", 404),
        ("/metrics", 200),
    ]
    assert "carol" not in written + text
