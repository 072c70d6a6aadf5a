"""Ratings over HTTP, against a model in Python that is given the same."""

import shutil
import sqlite3
from contextlib import closing

import pytest

import nextpick
from nextpick.journal.records import DAY, now
from nextpick.ratings.data.simulator import simulated_ratings


@pytest.fixture
def model(larc_folder):
    return nextpick.load(larc_folder)


def rate(client, user, item, rating, **more):
    return client.post("/feedback", json={"user": user, "item": item, "rating": rating} | more)


def ratings(client, user):
    return [(row["item"], row["rating"]) for row in client.get("/ratings", params={"user": user}).json()]


def sql(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement).fetchall()


def test_feedback_changes_the_list_and_a_retry_counts_once(serve, larc_folder, model):
    client, (item, other) = serve(larc_folder), model.items.ids[:2]
    first, second = ("new", item, 5), ("new", other, 1)
    answers = [rate(client, *first), rate(client, *second, request_id="r")]
    answers += [rate(client, *first), rate(client, *second, request_id="r")]
    assert [answer.json()["duplicate"] for answer in answers] == [False, False, True, True]
    model.replay(["new"] * 2, [item, other], [5, 1])
    assert client.get("/interests?user=new").json() == model.interests("new").to_dict()
    picks = client.post("/recommend", json={"user": "new"}).json()["items"]
    assert [pick["item"] for pick in picks] == model.recommend(["new"])["item"].tolist()
    assert rate(client, "new", other, 2, request_id="r").status_code == 409
    assert (client.get("/scale").json(), client.get("/rating-steps").json()) == ([1, 5], [1, 2, 3, 4, 5])


def test_refused_feedback_is_not_stored(serve, larc_folder, model, tmp_path):
    client, good = serve(larc_folder), {"user": "new", "item": model.items.ids[0], "rating": 4}
    for change in ({"item": "nope"}, {"rating": 11}, {"rating": "4"}, {"rating": True}, {"user": " "}):
        assert client.post("/feedback", json=good | change).status_code == 422
    assert sql(tmp_path / "journal.sqlite", "SELECT count(*) FROM feedback") == [(0,)]


def test_changed_and_removed_ratings_give_one_profile_on_every_server(serve, larc_folder, model, tmp_path):
    client, other, (a, b, c) = serve(larc_folder), serve(larc_folder), model.items.ids[:3]
    learned = next(iter(model.ratings("1")))
    for server, item, rating in (
        (client, a, 5),
        (other, b, 4),
        (other, a, 1),
        (client, c, 2),
        (client, a, 5),
    ):
        assert rate(server, "new", item, rating).json() == {"duplicate": False}
    removals = [
        client.delete("/ratings", params={"user": u, "item": i})
        for u, i in [("new", c)] * 2 + [("1", learned)]
    ]
    assert [answer.json()["removed"] for answer in removals] == [True, False, True]
    model.replay(["new"] * 2, [b, a], [4, 5])
    for server in (client, other, serve(larc_folder)):
        assert ratings(server, "new") == [(a, 5), (b, 4)]
        assert server.get("/interests?user=new").json() == model.interests("new").to_dict()
        assert dict(ratings(server, "1")).keys() == model.ratings("1").keys() - {learned}
    assert client.get("/ratings?user=new").json()[0]["title"] == model.titles[0]
    assert sql(tmp_path / "journal.sqlite", f"SELECT * FROM feedback WHERE item = '{c}'") == []


def test_a_models_newer_rating_beats_the_journals_and_loses_to_the_next(serve, larc_folder, model, tmp_path):
    item = model.items.ids[0]
    rate(serve(larc_folder), "new", item, 1)
    model.observe("new", item, 5, now() + DAY)  # from an export whose clock runs ahead
    model.save(tmp_path / "newer")
    restarted = serve(tmp_path / "newer")
    assert ratings(restarted, "new") == [(item, 5)]
    rate(restarted, "new", item, 2)
    assert ratings(restarted, "new") == ratings(serve(tmp_path / "newer"), "new") == [(item, 2)]


def test_a_model_retrained_from_the_journal_counts_each_rating_once(serve, larc_folder, model, tmp_path):
    client, (a, b) = serve(larc_folder), model.items.ids[:2]
    for item, value in ((a, 5), (b, 4), (a, 2)):
        rate(client, "new", item, value)
    export, films = simulated_ratings(n_users=200, n_items=240, per_user=45)
    retrained = nextpick.LARC().fit(nextpick.with_journal(export, tmp_path / "journal.sqlite"), films)
    assert retrained.ratings("new") == {a: 2, b: 4}
    retrained.save(tmp_path / "retrained")
    restarted = serve(tmp_path / "retrained")
    assert ratings(restarted, "new") == [(a, 2), (b, 4)]
    assert restarted.get("/interests?user=new").json() == retrained.interests("new").to_dict()


def test_ratings_are_applied_after_rows_were_deleted_by_hand(serve, larc_folder, model, tmp_path):
    client, (a, b, c) = serve(larc_folder), model.items.ids[:3]
    for item in (a, b):
        rate(client, "new", item, 5)
    assert len(ratings(client, "new")) == 2
    sql(tmp_path / "journal.sqlite", "DELETE FROM feedback")
    rate(client, "new", c, 3)
    assert ratings(client, "new")[0] == (c, 3)
    assert ratings(serve(larc_folder), "new") == [(c, 3)]


def test_a_new_film_can_be_rated_at_once(serve, larc_folder):
    client = serve(larc_folder)
    client.put(
        "/items", json={"items": [{"item": "premiere", "title": "Premiere (2026)", "genres": ["Drama"]}]}
    )
    assert rate(client, "new", "premiere", 5).is_success
    assert serve(larc_folder).get("/ratings?user=new").json() == [
        {"item": "premiere", "title": "Premiere (2026)", "rating": 5}
    ]


def test_after_a_stop_a_copy_of_the_file_alone_is_whole(serve, larc_folder, model, tmp_path):
    client = serve(larc_folder)
    with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as onlooker:
        onlooker.execute("SELECT * FROM feedback").fetchall()  # so that the server's is not the last to close
        rate(client, "new", model.items.ids[0], 5)
        client.app.service.close()
        shutil.copyfile(tmp_path / "journal.sqlite", tmp_path / "copy.sqlite")
    assert sql(tmp_path / "copy.sqlite", "SELECT user, rating FROM feedback") == [("new", 5)]
