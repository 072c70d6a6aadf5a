import pandas as pd
import pytest

from nextpick import PIAGNN, NextpickError
from nextpick.pipelines.piagnn_update import open_model
from nextpick.pipelines.releasing import Current
from tests.projects import PIAGNN_FOLDER, metrics, nextpick_in, run


@pytest.fixture
def folder(tmp_path):
    """Its model read mapped columns, days before months, and sessions that pause for up to four hours."""
    hours = [f"25/03/2024 {hour:02}:00" for hour in (8, 10)] * 20
    first = pd.DataFrame({"who": [n // 2 for n in range(40)], "thing": ["a", "b"] * 20, "at": hours})
    columns = {"user": "who", "item": "thing", "time": "at"}
    model = PIAGNN(dimensions=8, epochs=1).fit(first, columns=columns, sessions={"gap_minutes": 240})
    model.save(tmp_path / PIAGNN_FOLDER)
    first.assign(at=first["at"].str.replace("25/03", "01/04")).to_csv(tmp_path / "day.csv", index=False)
    return tmp_path


def test_a_new_day_is_read_and_cut_as_the_first_log_was(folder):
    run(folder, "clicks=day.csv", "--pipeline=piagnn_update")
    assert metrics(folder / "data", "piagnn_update")["test_pairs"] == 20
    assert Current(folder / PIAGNN_FOLDER).required().trained_until == "2024-04-01T10:00:00"


def test_a_file_to_recommend_for_is_read_as_the_first_log_was_or_by_its_usual_names(folder):
    (folder / "usual.csv").write_text("user,item,time\n0,a,2024-04-01 08:00\n0,b,2024-04-01 10:00\n")
    both_clicks = nextpick_in(
        folder, "recommend", PIAGNN_FOLDER, "a", "b", "--user=0", "--include-seen"
    ).stdout
    for name in ("day.csv", "usual.csv"):
        lists = nextpick_in(folder, "recommend", PIAGNN_FOLDER, "-i", name, "--include-seen").stdout
        score, expected = (float(text.splitlines()[1].split(",")[3]) for text in (lists, both_clicks))
        assert score == pytest.approx(expected, rel=1e-5)


def test_an_update_changes_how_it_trains_but_not_the_network(piagnn_folder):
    current = Current(piagnn_folder)
    assert open_model(None, current, {"update_epochs": 1, "dimensions": 32}).settings.update_epochs == 1
    with pytest.raises(NextpickError, match=r"cannot change piagnn\.dimensions, which is 32"):
        open_model(None, current, {"dimensions": 64})
