import io
import sys

import pandas as pd
import pytest
from click.testing import CliRunner

import nextpick
from nextpick.cli import cli
from nextpick.serving import batch
from nextpick.serving.output import write_lists
from tests.commands import command


def invoke(*words):
    return CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)


def table(text):
    return pd.read_csv(io.StringIO(text), dtype=str)


def test_help_imports_nothing_slow(tmp_path):
    imports = command(sys.executable, "-X", "importtime", "-m", "nextpick", "--help", cwd=tmp_path).stderr
    assert not {"torch", "pandas", "numpy", "kedro", "mlflow"} & {
        line.split("|")[-1].strip() for line in imports.splitlines()
    }


def test_one_session_prints_only_csv(piagnn, piagnn_folder, tmp_path):
    done = command(
        "nextpick",
        "recommend",
        piagnn_folder,
        "P0003",
        "P0015",
        "--user",
        "u1",
        "-k",
        3,
        "--exclude-seen",
        cwd=tmp_path,
    )
    expected = piagnn.recommend([["P0003", "P0015"]], 3, ["u1"], exclude_seen=True)
    assert table(done.stdout)[["item", "title"]].equals(expected[["item", "title"]])
    assert done.stderr == ""


@pytest.mark.parametrize("output", ["lists.csv", "lists.parquet"])
def test_a_file_of_sessions_is_streamed_under_its_own_ids(
    piagnn, piagnn_folder, tmp_path, output, monkeypatch
):
    monkeypatch.setattr(batch, "_CHUNK_ROWS", 4)
    (tmp_path / "in.csv").write_text(
        "visit no;item;order;user\n007;P0015;2;u1\nb;P0100;1;\n007;P0003;1;u1\nc;nope;1;\n"
    )
    invoke(
        "recommend",
        piagnn_folder,
        "-i",
        tmp_path / "in.csv",
        "-o",
        tmp_path / output,
        "-k",
        2,
        "--params",
        "columns.session=visit no",
    )
    lists = (
        table((tmp_path / output).read_text())
        if output.endswith("csv")
        else pd.read_parquet(tmp_path / output)
    )
    expected = piagnn.recommend([["P0003", "P0015"], ["P0100"], ["nope"]], 2, ["u1", None, None])
    assert lists["session"].tolist() == ["007", "007", "b", "b", "c", "c"]
    assert lists["item"].tolist() == expected["item"].tolist()


def test_with_no_session_ids_each_users_latest_session_goes_on(piagnn, piagnn_folder, tmp_path):
    (tmp_path / "in.csv").write_text("user,item,time\nu1,P0004,2025-01-01 10:00\nu1,P0003,2025-01-02 10:00\n")
    lists = table(invoke("recommend", piagnn_folder, "-i", tmp_path / "in.csv").stdout)
    assert set(lists["user"]) == {"u1"}
    assert lists["item"].tolist() == piagnn.recommend([["P0003"]], users=["u1"])["item"].tolist()


def test_larc_takes_users_as_words_or_as_a_file(larc_folder, tmp_path):
    (tmp_path / "users.txt").write_text("user\n1\nnew\n")
    expected = nextpick.load(larc_folder).recommend(["1", "new"])[["user", "item"]]
    for words in (["1", "new"], ["-i", tmp_path / "users.txt"]):
        assert table(invoke("recommend", larc_folder, *words).stdout)[["user", "item"]].equals(expected)


def test_text_that_a_spreadsheet_would_run_stays_text(tmp_path):
    write_lists(
        iter([pd.DataFrame({"item": ["=1+1", "@A1", "-5", "-2+3", 'a,"b"'], "score": -1.5})]),
        tmp_path / "lists.csv",
    )
    lists = table((tmp_path / "lists.csv").read_text())
    assert lists["item"].tolist() == ["'=1+1", "'@A1", "-5", "'-2+3", 'a,"b"']
    assert set(lists["score"]) == {"-1.5"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["recommend", "nowhere", "A"], "No model in nowhere"),
        (["recommend", "nowhere"], "Give some IDS"),
        (["serve", "nowhere", "--host", "0.0.0.0"], "needs a token"),
        (["fetch", "netflix"], "kaggle.com"),
    ],
)
def test_mistakes_get_a_short_message(words, message):
    result = invoke(*words)
    assert result.exit_code != 0
    assert message in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize("source", ["logs/in.csv", "logs", "./logs/../logs/in.csv", "link.csv"])
def test_lists_never_replace_their_input(piagnn_folder, tmp_path, monkeypatch, source):
    monkeypatch.chdir(tmp_path)
    log = tmp_path / "logs/in.csv"
    log.parent.mkdir()
    log.write_text("session,item\n1,P0003\n")
    (tmp_path / "link.csv").symlink_to(log)
    result = invoke("recommend", piagnn_folder, "-i", source, "-o", log)
    assert (result.exit_code, log.read_text()) == (1, "session,item\n1,P0003\n")
    assert "is the input" in result.stderr


def test_an_output_address_makes_no_local_folder(piagnn_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = invoke("recommend", piagnn_folder, "P0003", "-o", "s3://shop/lists.csv")
    assert ("Cannot write to a s3:// address" in result.stderr, list(tmp_path.iterdir())) == (True, [])


def test_inspect_shows_the_columns_and_imports_nothing_slow(tmp_path):
    (tmp_path / "export #2.csv").write_text("session,thing\n1,a\n1,b\n2,a\n")
    words = "inspect", "--params", "clicks=export #2.csv,columns.item=thing"
    done = command(sys.executable, "-X", "importtime", "-m", "nextpick", *words, cwd=tmp_path)
    assert ("export #2.csv" in done.stdout, "item = 'thing'" in done.stdout) == (True, True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert not {"torch", "numba", "kedro", "mlflow"} & imported
    found = nextpick.inspect(tmp_path / "export #2.csv", columns={"item": "thing"})
    assert (found["rows"], found["sessions"], found["items"]) == (3, 2, 2)
    assert [path.name for path in tmp_path.iterdir()] == ["export #2.csv"]
