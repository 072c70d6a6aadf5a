import pandas as pd
import pytest

from benchmarks.simulated_files import write_netflix, write_yoochoose
from nextpick.core.errors import NextpickError
from nextpick.formats.clicks import read_clicks
from nextpick.formats.items import read_items
from nextpick.formats.options import Reading
from nextpick.formats.ratings import read_ratings

ROWS = [["5", "20", 4.0, pd.Timestamp("2001-09-09")], ["6", "3", 1.0, pd.Timestamp("2001-09-10")]]
NETFLIX = "20:\n5,4,2001-09-09\n3:\n6,1,2001-09-10\n"


@pytest.mark.parametrize(
    "files",
    [
        {"u.data": "5\t20\t4\t999993600\n6\t3\t1\t1000080000\n", "u1.base": "9\t9\t9\t9\n"},
        {"ratings.dat": "5::20::4::999993600\n6::3::1::1000080000\n", "users.dat": "5::F::1::10::1\n"},
        {"saved.csv": "My ratings\n5;20;4,0;999993600;\n6;3;1,0;1000080000;\n"},
        {
            "ratings.csv": "userId,movieId,rating,timestamp\n5,20,4.0,999993600\n6,3,1.0,1000080000\n",
            "tags.csv": "userId,movieId,tag\n1,1,fun\n",
        },
        {"combined_data_1.txt": NETFLIX, "probe.txt": "20:\n5\n"},
        {"combined_data_1.txt": "\ufeff" + NETFLIX.replace(":", ":,,").replace("\n", "\r\n")},
        {"set/mv_0000002.txt": "20:\n5,4,2001-09-09", "set/mv_0000010.txt": "3:\n6,1,2001-09-10\n\n"},
    ],
)
def test_published_formats_and_their_folders(write, tmp_path, files):
    for name, text in files.items():
        write(text, name)
    table, provenance = read_ratings(tmp_path)
    assert table.to_numpy().tolist() == ROWS
    assert list(map(str, table.dtypes)) == ["category", "category", "float32", "datetime64[us]"]
    assert provenance.rows == 2


@pytest.mark.parametrize("block_bytes", range(1, 30, 4))
def test_netflix_movie_carries_over_between_blocks(write, monkeypatch, block_bytes):
    monkeypatch.setattr("nextpick.formats.netflix._BLOCK_BYTES", block_bytes)
    assert read_ratings(write(NETFLIX * 2))[0].to_numpy().tolist() == ROWS * 2


def ratings_of(values, **reading):
    frame = pd.DataFrame({"user": 1, "item": 1, "stars": values})
    return read_ratings(frame, reading=Reading(**reading))[0]["rating"].tolist()


def test_any_scale_and_decimal_mark():
    assert ratings_of([-9.5, 0, 100]) == ratings_of(["\u22129,5", "0", "100"]) == [-9.5, 0, 100]
    assert ratings_of(["1,125", "2,5"]) == ratings_of(["1.125", "2.5"]) == [1.125, 2.5]
    assert ratings_of(["1,125.5", "2"]) == ratings_of(["1.125,5", "2"]) == [1125.5, 2]
    assert ratings_of([3, None, 4]) == [3, 4]


def test_comma_that_may_mark_thousands():
    with pytest.raises(NextpickError, match=r"'1,125'.*reading\.decimal"):
        ratings_of(["1,125"])
    assert ratings_of(["1,125"], decimal="point") == [1125]
    assert ratings_of(["1,125"], decimal="comma") == [1.125]


@pytest.mark.parametrize("value", ["good", "inf", "1e60", "4/5"])
def test_rating_that_is_no_number_is_named(value):
    with pytest.raises(NextpickError, match=f"'stars' has '{value}' in data row 2"):
        ratings_of(["3", value])


def test_empty_time_column_is_left_out(write):
    table, provenance = read_ratings(write("user,item,rating,date\n1,2,3,\n"))
    assert list(table) == ["user", "item", "rating"]
    assert "Left out 'date', which is empty." in provenance.notes


def test_ml_100k_agrees_with_pandas(real_data):
    expected = pd.read_csv(real_data / "ml-100k/u.data", sep="\t", header=None)
    table, _ = read_ratings(real_data / "ml-100k")
    assert (table[["user", "item", "rating"]].astype(int).to_numpy() == expected[[0, 1, 2]].to_numpy()).all()
    assert (table["time"] == pd.to_datetime(expected[3], unit="s")).all()


@pytest.mark.parametrize(
    ("path", "rows"),
    [("ml-1m-half", 487_650), ("ml-1m-undated", 1_000_209), ("netflix/netflix-user-ratings-10k.csv", 10_000)],
)
def test_public_ratings(real_data, path, rows):
    table, _ = read_ratings(real_data / path)
    assert len(table) == rows
    assert set(table["rating"]) == {1, 2, 3, 4, 5}


def test_simulated_files_are_read_like_the_real_ones(tmp_path):
    clicks, provenance = read_clicks(write_yoochoose(tmp_path / "clicks.dat", 5000, seed=1))
    assert (len(clicks), provenance.format) == (5000, "Yoochoose")
    folder = write_netflix(tmp_path / "netflix", 3000, users=200, movies=40, seed=1)
    ratings, items = read_ratings(folder)[0], read_items(folder)[0]
    assert len(ratings.drop_duplicates(["user", "item"])) == 3000
    assert set(ratings["item"]) == set(items["item"])
    assert items["categories"].map(len).min() >= 1


@pytest.mark.parametrize("code", [-1, 0, 99])
def test_a_code_for_not_rated_is_no_rating(code):
    stars = [1] * 5 + [2] * 10 + [3, 4, 5] * 30
    assert ratings_of([code] * 60 + stars) == stars


def test_zero_and_minus_one_may_be_real_ratings():
    for values in (
        [0, 25, 50, 75, 100] * 30,
        [0, 1, 2, 3, 4, 5] * 30,
        [0] * 90 + [1] * 10,
        [-1, 0, 1] * 30,
        [-2, -1, 0, 1, 2] * 9,
    ):
        assert ratings_of(values) == values
    frame = pd.DataFrame({"user": 1, "item": 1, "stars": [0] * 200 + [1, 2, 3, 4, 5] * 100})
    with pytest.raises(NextpickError, match=r"larc\.rating_low=0 to keep.*larc\.rating_low=1 to leave"):
        read_ratings(frame)
    assert len(read_ratings(frame, rating_low=0)[0]) == 700


def test_counts_are_called_counts():
    frame = pd.DataFrame({"user": 1, "item": 1, "score": [round(500 / place) for place in range(1, 400)]})
    with pytest.raises(NextpickError, match=r"'score' holds counts.*clicks=.*larc\.like_threshold"):
        read_ratings(frame)
    assert len(read_ratings(frame, like_threshold=3)[0]) == len(frame)
    with pytest.raises(NextpickError, match=r"'play_count' may hold counts.*clicks="):
        read_ratings(frame.rename(columns={"score": "play_count"}))
    assert ratings_of(range(101)) == list(range(101))


def test_the_users_own_rating_is_taken_over_the_items_average():
    frame = pd.DataFrame(
        {"user": range(20), "item": [1, 2] * 10, "score": [3.7, 4.1] * 10, "my_rating": range(20)}
    )
    assert read_ratings(frame)[1].found["columns"]["rating"] == "my_rating"


def test_one_bad_rating_is_left_out():
    assert ratings_of(["3", "4", "great", "5", "1"]) == [3, 4, 5, 1]
