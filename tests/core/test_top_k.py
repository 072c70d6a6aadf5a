import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpick.core.top_k import top_k, top_k_rows

SCORES = st.sampled_from([-np.inf, np.nan, np.inf, -1.5, 0.0, 1.0, 2.0, 3.0])


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(SCORES, st.booleans()), max_size=40), st.integers(1, 45))
def test_the_top_is_the_start_of_a_stable_sort(pairs, k):
    scores, allowed = np.array([s for s, _ in pairs]), np.array([a for _, a in pairs], bool)
    open_places = [place for place, (score, is_allowed) in enumerate(pairs) if is_allowed and score > -np.inf]
    expected = sorted(open_places, key=lambda place: -scores[place])[:k]
    assert top_k(scores, k, allowed).tolist() == expected
    places, best = top_k_rows(np.stack([scores, scores]), k, allowed)
    assert places.tolist() == [expected + [-1] * (k - len(expected))] * 2
    assert best[1].tolist() == scores[expected].tolist() + [-np.inf] * (k - len(expected))
