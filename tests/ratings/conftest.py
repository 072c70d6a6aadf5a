import pandas as pd
import pytest

from nextpick import LARC
from nextpick.formats.items import read_items
from nextpick.formats.ratings import read_ratings
from nextpick.ratings.data.preparation import clean_ratings
from nextpick.ratings.data.simulator import simulated_ratings
from nextpick.ratings.settings import LARCSettings


@pytest.fixture(scope="session")
def tables():
    return simulated_ratings(n_users=200, n_items=240, per_user=45)


@pytest.fixture(scope="session", params=["default", "paper"])
def stored(request, tables):
    return LARC(request.param).fit(*tables).to_file()


@pytest.fixture
def model(stored):
    """A fitted model of each recipe, which the test may change."""
    return LARC.from_file(stored)


@pytest.fixture
def films():
    """Ratings and items few enough to work through by hand."""
    rows = [
        ("ann", "a", 5),
        ("ann", "c", 2),
        ("bob", "a", 3),
        ("bob", "b", 4),
        ("bob", "d", 1),
        ("cy", "b", 5),
    ]
    genres = ["Comedy", "Comedy|Drama", "Horror", "Drama", "Horror|Comedy"]
    items = pd.DataFrame({"item": list("abcde"), "genres": genres, "year": [1991, 1985, 1995, 1982, None]})
    return pd.DataFrame(rows, columns=["user", "item", "rating"]), items


@pytest.fixture(scope="session")
def cleaned():
    def clean(ratings, items=None, **settings):
        frame, provenance = read_ratings(ratings)
        table = None if items is None else read_items(items)[0]
        return clean_ratings(frame, table, LARCSettings(**settings), provenance)

    return clean
