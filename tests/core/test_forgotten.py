import numpy as np
import pandas as pd

from nextpick.core.forgotten import Forgotten


def test_only_what_a_user_did_until_they_asked_is_dropped():
    forgotten = Forgotten.of(7, 100) | Forgotten.of("7", 50) | Forgotten.of("b", 10)
    users, times = pd.Series(["7", "7", "b", "c", None]), np.array([100, 101, 11, 0, 0])
    assert forgotten.rows(users, times).tolist() == [True, False, False, False, False]
    assert forgotten.rows(users).tolist() == [True, True, True, False, False]
    assert [forgotten.covers(7.0, 100), forgotten.covers("7", 101), forgotten.covers("c")] == [
        True,
        False,
        False,
    ]
