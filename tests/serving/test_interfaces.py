"""Every job gives the same list in Python, on the command line, over HTTP and through MLflow."""

import io
import json

import mlflow
import pandas as pd
import pytest
from click.testing import CliRunner
from fastapi.testclient import TestClient

import nextpick
from nextpick.cli import cli
from nextpick.serving.app import create_app
from nextpick.serving.mlflow_model import write_pyfunc

WHERE = {"category": ["Tea", "Toys"], "in_stock": True, "price": {"min": 10}}
RULES = "--where category=Tea+Toys --where in_stock=true --where price=10.. --max-per-category 2"
CASES = {
    "home": (
        lambda model: model.recommend([[]], users=["u1"], exclude_history=True, reasons=True),
        "recommend --user u1 --exclude-history --reasons",
        {"user": "u1", "exclude_history": True, "reasons": True},
    ),
    "rules": (
        lambda model: model.recommend([["P0003"]], where=WHERE, max_per_category=2),
        f"recommend P0003 {RULES}",
        {"session": ["P0003"], "where": WHERE, "max_per_category": 2},
    ),
    "purchase": (
        lambda model: model.recommend(
            [["P0003", "P0005"]], events=[["cart", "click"]], goal="purchase", exclude_seen=False
        ),
        "recommend P0003 P0005 --event cart --event click --goal purchase --include-seen",
        {
            "session": ["P0003", "P0005"],
            "events": ["cart", "click"],
            "goal": "purchase",
            "exclude_seen": False,
        },
    ),
    "complete": (
        lambda model: model.complete([["P0027", "P0003"]], users=["u2"], deny=["P0028"]),
        "complete P0027 P0003 --user u2 --deny P0028",
        {"session": ["P0027", "P0003"], "user": "u2", "deny": ["P0028"]},
    ),
    "rerank": (
        lambda model: model.rerank([["P0004"]], [["nope", "P0015", "P0016"]]),
        "rerank nope P0015 P0016 --session P0004",
        {"session": ["P0004"], "items": ["nope", "P0015", "P0016"]},
    ),
    "similar": (
        lambda model: model.similar_items("P0003", where=WHERE, max_per_category=2),
        f"similar P0003 {RULES}",
        {"item": "P0003", "where": WHERE, "max_per_category": 2},
    ),
}


def printed(job, folder, *words):
    done = CliRunner().invoke(cli, [job, str(folder), *map(str, words)], catch_exceptions=False)
    return (
        pd.read_csv(io.StringIO(done.stdout), dtype=str, keep_default_na=False)
        if done.stdout
        else done.stderr
    )


@pytest.fixture(scope="module")
def folder(store, tmp_path_factory):
    store[0].save(folder := tmp_path_factory.mktemp("store"))
    return folder


@pytest.fixture(scope="module")
def pyfunc(folder, tmp_path_factory):
    write_pyfunc(
        "piagnn", folder / "model.npz", saved := tmp_path_factory.mktemp("pyfunc") / "model", "id", None
    )
    return mlflow.pyfunc.load_model(str(saved))


@pytest.mark.parametrize("case", CASES)
def test_a_job_on_each_interface(store, folder, pyfunc, case):
    call, words, body = CASES[case]
    expected, (job, *words) = call(store[0]).filter(["item", "reason"]), words.split()
    assert len(expected) > 2
    assert printed(job, folder, *words)[expected.columns].equals(expected)
    answer = TestClient(create_app(store[0]), base_url="http://127.0.0.1").post(f"/{job}", json=body).json()
    assert pd.DataFrame(answer["items"])[expected.columns].equals(expected)
    row = {name: body[name] for name in body.keys() & {"session", "user", "events", "items", "item"}}
    params = {
        name: json.dumps(value) if name == "where" else value
        for name, value in body.items()
        if name not in row
    }
    predicted = pyfunc.predict(pd.DataFrame([row]), params | {"job": job}).iloc[0]
    assert (predicted["items"], predicted["reasons"]) == (
        expected["item"].tolist(),
        list(expected.get("reason", [])),
    )


def test_an_e_mail_for_the_users_of_a_file_or_for_all(store, folder, tmp_path):
    (tmp_path / "ids.csv").write_text("user\nu2\nu1\n")
    (tmp_path / "customers.csv").write_text("name,customer id\nx,u2\ny,u1\n")
    expected = store[0].recommend([[], []], 2, ["u2", "u1"])["item"].tolist()
    for words in (["-i", tmp_path / "ids.csv"], ["--users", tmp_path / "customers.csv"]):
        lists = printed("recommend", folder, "-k", 2, *words)
        assert (lists["user"].tolist(), lists["item"].tolist()) == (["u2", "u2", "u1", "u1"], expected)
    assert printed("recommend", folder, "-k", 1, "--all-users")["user"].tolist() == store[0].state.users.ids
    assert "no item column" in printed("recommend", folder, "-i", tmp_path / "customers.csv")


def test_a_files_events_reach_the_model(store, folder, tmp_path):
    (tmp_path / "in.csv").write_text(
        "session,item,event\na,P0003,add_to_cart\na,P0027,add_to_cart\na,P0003,remove_from_cart\na,P0009,view\n"
    )
    words = "-i", tmp_path / "in.csv"
    assert printed("recommend", folder, *words, "--goal", "purchase", "--include-seen")["item"][0] == "P0027"
    assert printed("complete", folder, *words)["item"].equals(store[0].complete([["P0027"]])["item"])


def test_larc_takes_the_shops_rules_and_refuses_what_is_for_sessions(larc_folder):
    expected = nextpick.load(larc_folder).recommend(["1"], where={"genre": "Horror"})
    assert printed("recommend", larc_folder, 1, "--where", "genre=Horror")["item"].equals(expected["item"])
    assert len(printed("recommend", larc_folder, "--all-users", "-k", 1)) == 200
    assert "complete is for a model of clicks" in printed("complete", larc_folder, 1)
    assert "goal does not apply" in printed("recommend", larc_folder, 1, "--goal", "cart")
