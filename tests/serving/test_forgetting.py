"""A forgotten user leaves the journal, every server's memory and every kept model, and does not return."""

import shutil
from dataclasses import replace

import pandas as pd
import pytest

import nextpick
from nextpick.core.forgotten import Forgotten
from nextpick.core.identity import Identity
from nextpick.journal.store import Journal
from nextpick.project.releases import Releases
from tests.projects import COUNTING, LARC_FOLDER, PIAGNN_FOLDER, RATINGS, holds, nextpick_in, run

USER = "carol/o'hara@example.org"


def quickly_fitted(clicks):
    return nextpick.PIAGNN(epochs=1, dimensions=8, negatives=32, second_stage=False).fit(clicks)


@pytest.fixture(scope="module")
def with_user(shop):
    """A model that knows the user, and its clicks."""
    clicks = shop[0].assign(user=shop[0]["user"].astype("str").replace("u1", USER))
    return quickly_fitted(clicks), clicks


def test_a_user_of_clicks_leaves_no_bytes_behind(serve, with_user, tmp_path):
    model, folder = with_user[0], tmp_path / "piagnn"
    for place in ("", "earlier/000001-a", "held_back/000002-b"):
        model.save(folder / place)
    client, other = serve(folder), serve(folder)
    crowd = [{"session_id": f"s{n}", "item": "P0003", "user": f"other{n}"} for n in range(1_500)]
    theirs = [
        {"session_id": "before-login", "item": "private-item", "event_id": f"{USER}-1"},
        {"session_id": "before-login", "item": "P0004", "user": USER},
        {"session_id": "named-in-a-list", "item": "P0005"},
    ]
    client.post("/events", json={"events": crowd[:700] + theirs + crowd[700:]})
    other.post("/recommend", json={"session_id": "named-in-a-list", "user": USER})
    assert len(holds(tmp_path, USER)) >= 4
    assert client.delete(f"/users/{USER}").json() == {"events": 3, "models": 3, "remaining": []}
    for secret in (USER, "before-login", "named-in-a-list", "private-item"):
        assert holds(tmp_path, secret) == []
    assert client.post("/events", json={"events": theirs[:1]}).json()["accepted"] == 0
    for server in (client, other, serve(folder)):
        assert server.get("/sessions/before-login").json() == {"events": []}
        assert server.post("/recommend", json={"user": USER}).json()["fallback"]
        assert server.get("/sessions/s700").json()["user"] == "other700"
    # What they do afterwards is a new user's, but an old event that arrives late is dropped.
    later = {"session_id": "back", "item": "P0003", "user": USER}
    assert (
        client.post("/events", json={"events": [later | {"time": "2020-01-01"}, later]}).json()["accepted"]
        == 1
    )


def test_the_command_reaches_a_running_server_of_ratings(serve, larc_folder, tmp_path):
    folder = shutil.copytree(larc_folder, tmp_path / "larc")
    client = serve(folder, journal=tmp_path / "larc_feedback.sqlite")
    item = client.get("/ratings?user=1").json()[0]["item"]
    for user in (USER, "1", "2"):
        client.post("/feedback", json={"user": user, "item": item, "rating": 1})
    assert "Erased 2 events and ratings" in nextpick_in(tmp_path, "forget", "larc", USER, 1).stdout
    assert holds(tmp_path, USER) == []
    assert [len(client.get("/ratings", params={"user": user}).json()) > 0 for user in (USER, 1, 2)] == [
        0,
        0,
        1,
    ]
    assert nextpick.load(folder).ratings("1") == {}
    # A copy of the model from before, as a backup holds, forgets them as it is loaded.
    assert serve(larc_folder, journal=tmp_path / "larc_feedback.sqlite").get("/ratings?user=1").json() == []
    client.post("/feedback", json={"user": "1", "item": item, "rating": 4})
    assert [row["rating"] for row in client.get("/ratings?user=1").json()] == [4]
    assert "no journal at" in nextpick_in(tmp_path, "forget", "larc", 2, "--journal", "typo", code=1).error


def test_a_damaged_kept_model_is_named(serve, with_user, tmp_path):
    with_user[0].save(tmp_path / "piagnn")
    (damaged := tmp_path / "piagnn/earlier/000001-a").mkdir(parents=True)
    (damaged / "model.npz").write_text(USER)
    answer = serve(tmp_path / "piagnn").delete(f"/users/{USER}").json()
    assert (answer["models"], "000001-a" in answer["remaining"][0]) == (1, True)


def test_a_model_that_was_training_meanwhile_is_stored_without_them(with_user, tmp_path):
    with_user[0].save(tmp_path / "piagnn")
    nextpick_in(tmp_path, "forget", "piagnn", USER)
    trained = nextpick.PIAGNN.from_file(replace(with_user[0].to_file(), identity=Identity()))
    Releases(tmp_path / "piagnn").hold(trained, {})
    assert (holds(tmp_path, USER), len(list(tmp_path.rglob("model.npz")))) == ([], 2)


def test_a_user_who_came_back_stays_in_a_retrained_model(with_user):
    times = with_user[1].loc[with_user[1]["user"] == USER, "time"].to_numpy("datetime64[us]").astype(int)
    for asked, stays in ((times.min() - 1, True), (times.max(), False)):
        model = nextpick.PIAGNN.from_file(with_user[0].to_file())
        model.forget_all(Forgotten.of(USER, int(asked)))
        assert (USER in model.state.users.ids) == stays


def test_retraining_on_an_export_that_still_holds_them_does_not_bring_them_back(project):
    clicks, ratings = (pd.read_csv(project / f"{name}.csv", dtype=str) for name in ("clicks", "ratings"))
    clicks.replace({"user": {"u1": USER}}).to_csv(project / "clicks.csv", index=False)
    ratings.replace({ratings.columns[0]: {"1": USER}}).to_csv(project / "ratings.csv", index=False)
    for folder in (PIAGNN_FOLDER, LARC_FOLDER):
        nextpick_in(project, "forget", folder, USER)
    Journal.open(project / "journal.sqlite").close()
    log = (
        run(project, f"clicks=clicks.csv,{COUNTING}").stderr
        + run(project, f"{RATINGS},model=popularity,journal=journal.sqlite").stderr
    )
    assert log.count("rows of users who asked to be forgotten") == 2
    assert sorted(path.name for path in holds(project, USER)) == ["clicks.csv", "ratings.csv"]
    for table in project.glob("data/01_raw/*/*.parquet"):
        assert USER not in set(pd.read_parquet(table).get("user", []))
    assert "u2" in set(pd.read_parquet(project / "data/01_raw/piagnn/clicks.parquet")["user"])
