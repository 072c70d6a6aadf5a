"""Models change while requests are being answered."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event

import pytest

from nextpick.core.identity import Identity
from nextpick.project.releases import Releases
from nextpick.serving import arm
from tests.projects import LARC_FOLDER, nextpick_in


@pytest.fixture(autouse=True)
def prompt(monkeypatch):
    monkeypatch.setattr(arm, "_FOLDER_SECONDS", 0.02)
    monkeypatch.setattr(arm, "_MLFLOW_SECONDS", 0.02)


def await_health(client, **expected):
    deadline = time.monotonic() + 60
    while not expected.items() <= client.get("/health").json().items():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_no_request_fails_and_no_event_is_lost_through_a_promotion_and_a_rollback(
    serve, piagnn, piagnn_folder, tmp_path
):
    folder = shutil.copytree(piagnn_folder, tmp_path / "piagnn")
    replace(piagnn.to_file(), identity=Identity("next")).write(folder / "held_back/000001-next")
    client, releases, is_over = serve(folder), Releases(folder), Event()

    def visit(name):
        models = []
        while not is_over.wait(0.01):
            answer = client.post("/recommend", json={"session_id": name, "new_events": [{"item": "P0003"}]})
            models.append(answer.raise_for_status().json()["model_id"])
            assert len(client.get(f"/sessions/{name}").json()["events"]) == len(models)
        return set(models)

    with ThreadPoolExecutor(2) as pool:
        visits = [pool.submit(visit, name) for name in "ab"]
        try:
            for change, model_id in ((releases.promote, "next"), (releases.rollback, piagnn.model_id)):
                change()
                await_health(client, model_id=model_id)
                time.sleep(0.1)
        finally:
            is_over.set()
    assert set().union(*(visit.result() for visit in visits)) == {"next", piagnn.model_id}


def test_a_damaged_file_leaves_the_old_model_serving(serve, piagnn, piagnn_folder, larc_folder, tmp_path):
    folder = shutil.copytree(piagnn_folder, tmp_path / "piagnn")
    client, whole = serve(folder), (folder / "model.npz").read_bytes()
    for content in (whole[: len(whole) // 2], (larc_folder / "model.npz").read_bytes()):
        (folder / "model.npz").write_bytes(content)
        await_health(client, refused_model=True)
        assert client.post("/recommend", json={}).json()["model_id"] == piagnn.model_id
        (folder / "model.npz").write_bytes(whole)
        await_health(client, refused_model=False)
    assert 'nextpick_model_changes_total{arm="champion",outcome="refused"}' in client.get("/metrics").text


def test_an_mlflow_address_is_followed_too(serve, project, monkeypatch):
    monkeypatch.chdir(project)
    clients = [serve(address) for address in ("models:/larc@champion", "models:/larc/latest")]
    model = clients[0].app.service.model
    replace(model.to_file(), identity=Identity("next")).write(project / LARC_FOLDER / "held_back/000009-next")
    nextpick_in(project, "promote", LARC_FOLDER)
    for client in clients:
        await_health(client, model_id="next")
