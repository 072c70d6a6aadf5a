"""The network's whole score of an item, as `Intent` gives it, from a program's reading."""

import numpy as np

from nextpick.sessions.network.kernels.common import F32, serial, within
from nextpick.sessions.network.kernels.lanes import (
    LANES,
    exp,
    filled,
    load,
    load_whole,
    maximum,
    multiply_add,
    store,
)
from nextpick.sessions.network.kernels.rows import dot
from nextpick.sessions.network.program import HEAD, KEYS, QUERY, VALUES

PRIOR, BONUS = 0, 1  # the columns of the head
_WORST = -1e30  # the score in place of NaN: all such tie, and ties count against a model


@within
def score_items(
    reading: np.ndarray,
    graph: int,
    first: int,
    own: np.ndarray,
    has_interest: bool,
    table: np.ndarray,
    items: np.ndarray,
    work: np.ndarray,
    scores: np.ndarray,
) -> None:
    """For the graph whose nodes start at `first` and hold the items `own`. `work` is [2, nodes, LANES]."""
    for start in range(0, len(items), LANES):
        for lane in range(min(LANES, len(items) - start)):
            item = items[start + lane]
            vector = table[item]
            score = dot(vector, reading[QUERY, graph])
            for node in range(len(own)):
                if own[node] == item:
                    score += reading[HEAD, first + node, BONUS]
                if has_interest:
                    logit = dot(vector, reading[KEYS, first + node]) if len(own) > 1 else F32(0)
                    work[0, node, lane] = logit + reading[HEAD, first + node, PRIOR]
                    work[1, node, lane] = dot(vector, reading[VALUES, first + node])
            scores[start + lane] = score if score == score else _WORST
        if has_interest:
            top, shares, mixed = load_whole(work, (0, 0, 0)), filled(0), filled(0)
            for node in range(len(own)):
                top = maximum(top, load_whole(work, (0, node, 0)))
            for node in range(len(own)):
                share = exp(load_whole(work, (0, node, 0)) - top)  # eq. 12
                shares, mixed = shares + share, multiply_add(share, load_whole(work, (1, node, 0)), mixed)
            whole = load(scores, start) + mixed / shares  # eq. 13
            store(scores, start, maximum(_WORST, whole))


@serial
def score_rows(
    reading: np.ndarray,
    offsets: np.ndarray,
    nodes: np.ndarray,
    most_nodes: int,
    has_interest: bool,
    table: np.ndarray,
    items: np.ndarray,
    begin: int,
    end: int,
    scores: np.ndarray,
) -> None:
    """Fill rows `begin:end` of the scores of [graphs, n] items."""
    work = np.zeros((2, most_nodes, LANES), F32)
    for graph in range(begin, end):
        first, own = offsets[graph], nodes[offsets[graph] : offsets[graph + 1]]
        score_items(reading, graph, first, own, has_interest, table, items[graph], work, scores[graph])
