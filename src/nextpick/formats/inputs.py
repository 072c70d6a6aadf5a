"""A log and its item table, read together. Every fit, update and pipeline reads through these."""

import pandas as pd

from nextpick.core.provenance import Provenance
from nextpick.formats.clicks import read_clicks
from nextpick.formats.items import read_items
from nextpick.formats.options import Columns, Reading
from nextpick.formats.ratings import read_ratings
from nextpick.formats.sources import Source

Input = tuple[pd.DataFrame, pd.DataFrame | None, Provenance]  # the log, any items, and how they were read


def read_click_input(clicks: Source, items: Source | None, columns: Columns, reading: Reading) -> Input:
    log, provenance = read_clicks(clicks, columns, reading)
    return log, None if items is None else read_items(items, columns, reading)[0], provenance


def read_rating_input(ratings: Source, items: Source | None, columns: Columns, reading: Reading) -> Input:
    log, provenance = read_ratings(ratings, columns, reading)
    return log, None if items is None else read_items(items, columns, reading)[0], provenance
