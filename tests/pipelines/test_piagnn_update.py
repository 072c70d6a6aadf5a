import pandas as pd
import pytest

from nextpick import PIAGNN, NextpickError
from nextpick.formats.options import Columns, Reading
from nextpick.pipelines.piagnn_update import open_model, read_new_clicks


def test_a_new_day_is_read_as_the_first_log_was(tmp_path):
    first = pd.DataFrame(
        {"visit": [n // 2 for n in range(40)], "thing": ["a", "b"] * 20, "date": "25/03/2024"}
    )
    PIAGNN(dimensions=8, epochs=1).fit(first, columns={"session": "visit", "item": "thing"}).save(tmp_path)
    first.assign(date="01/04/2024").to_csv(tmp_path / "day.csv", index=False)
    clicks, *_ = read_new_clicks(
        open_model(tmp_path, "", {}), tmp_path / "day.csv", None, Columns(), Reading()
    )
    assert set(clicks["time"]) == {pd.Timestamp("2024-04-01")}


def test_an_update_changes_how_it_trains_but_not_the_network(piagnn_folder):
    assert open_model(piagnn_folder, "", {"update_epochs": 1, "dimensions": 32}).settings.update_epochs == 1
    with pytest.raises(NextpickError, match=r"cannot change piagnn\.dimensions, which is 32"):
        open_model(piagnn_folder, "", {"dimensions": 64})
