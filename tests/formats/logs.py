"""A small simulated shop whose counts are known, to be saved in many layouts."""

import numpy as np
import pandas as pd

SESSIONS, USERS, ITEMS = 60, 12, 15
START = pd.Timestamp("2024-03-01 08:00:00")


def visits():
    """Sessions of two to four different items, seven hours apart. `line` counts from 1 within each."""
    random, rows = np.random.default_rng(0), []
    for session in range(SESSIONS):
        for line, item in enumerate(random.permutation(ITEMS)[: 2 + session % 3]):
            time = START + pd.Timedelta(hours=7 * session, seconds=40 * line)
            rows.append((1000 + session, f"u{session % USERS}", f"P{item}", time, line + 1))
    return pd.DataFrame(rows, columns=["session", "user", "item", "time", "line"])


def epoch(times, unit="s"):
    return times.astype(f"datetime64[{unit}]").astype("int64")


LOG = visits()
ROWS = len(LOG)
ORDER_TIME = LOG.groupby("session")["time"].transform("min")
