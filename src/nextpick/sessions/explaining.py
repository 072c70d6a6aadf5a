"""A look inside the network for one session."""

import numpy as np
import pandas as pd

from nextpick.core.errors import NextpickError
from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.prefixes import Prefixes
from nextpick.sessions.network.program import HEAD, KEYS
from nextpick.sessions.ranking.exact import PRIOR
from nextpick.sessions.ranking.network import NetworkRanker
from nextpick.sessions.ranking.path import Ranker
from nextpick.sessions.state import State


def interest_weights(ranker: Ranker, clicks: list[str], prefix: Prefixes, item: int) -> pd.DataFrame:
    state, network = ranker.state, ranker.first
    if not (state.settings.interest and isinstance(network, NetworkRanker)):
        raise NextpickError(f"This {state.settings.model} has interest=false, so no interest weights.")
    ids, titles = state.catalogue.ids, state.observed.catalogue.titles
    codes, weights = ids.encode(clicks), np.zeros(len(clicks))
    if prefix.known_clicks(network.known).any():
        graphs, reading = network.reading(prefix)
        logits = reading[KEYS] @ network.table[item] + reading[HEAD, :, PRIOR]
        shares = np.exp(logits - logits.max())
        by_item = pd.Series(shares / shares.sum(), graphs.items)  # eq. 12
        own = by_item.index[graphs.age < state.settings.window]
        read = np.flatnonzero(np.isin(codes, own))[-state.settings.window :]
        weights[read] = by_item[codes[read]] / (codes[read] == codes[read, None]).sum(axis=1)
        earlier = by_item.drop(own)
        codes, weights = np.append(codes, earlier.index), np.append(weights, earlier)
    history = [ids.ids[code] for code in codes[len(clicks) :]]
    columns = {
        "item": clicks + history,
        **({"title": ["" if code == UNKNOWN else titles[code] for code in codes]} if titles else {}),
        "weight": weights,
        "source": ["session"] * len(clicks) + ["history"] * len(history),
    }
    return pd.DataFrame(columns)


def graph_edges(state: State, prefix: Prefixes) -> pd.DataFrame:
    graphs, ids = state.graphs(prefix, state.has_vector), state.catalogue.ids
    ends, weights = graphs.items[graphs.edges][::-1], graphs.weights[::-1].astype(float)
    steps = {
        "source": ids.decode(ends[:, 0]),
        "destination": ids.decode(ends[:, 1]),
        "out_weight": weights[:, 0],
        "in_weight": weights[:, 1],
    }
    return pd.DataFrame(steps).groupby(["source", "destination"], sort=False, as_index=False).sum()
