"""The network's whole score of an item, as `Intent` gives it, from a program's reading."""

import numpy as np

from nextpick.sessions.network.kernels.common import F32, inline, serial, within
from nextpick.sessions.network.kernels.lanes import LANES, load, maximum, store
from nextpick.sessions.network.kernels.rows import add_number, dots, mix_interest
from nextpick.sessions.network.program import HEAD, KEYS, QUERY, VALUES

PRIOR, BONUS = 0, 1  # the columns of the head
_AT_ONCE = 64  # items, whose vectors then stay in the fastest cache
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
    """For the graph whose nodes start at `first` and hold the items `own`. `work` is `work_space`."""
    for start in range(0, len(items), _AT_ONCE):
        chosen, interest = items[start : start + _AT_ONCE], work[2, 0]
        part = scores[start : start + len(chosen)]
        dots(reading[QUERY, graph], table, chosen, part)
        for node in range(len(own)):
            item, bonus = own[node], reading[HEAD, first + node, BONUS]
            for place in range(len(chosen)):
                part[place] += bonus if chosen[place] == item else F32(0)
            if has_interest:
                if len(own) > 1:  # a lone node has all the weight
                    dots(reading[KEYS, first + node], table, chosen, work[0, node])
                    add_number(work[0, node], reading[HEAD, first + node, PRIOR])
                dots(reading[VALUES, first + node], table, chosen, work[1, node])
        if has_interest and len(own) > 1:
            mix_interest(work[0, : len(own)], work[1, : len(own)], interest)
        elif has_interest:
            interest = work[1, 0]
        for at in range(0, len(part), LANES):
            store(part, at, maximum(_WORST, load(part, at) + load(interest, at)))


@inline
def work_space(most_nodes: int) -> np.ndarray:
    return np.zeros((3, most_nodes, _AT_ONCE), F32)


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
    work = work_space(most_nodes)
    for graph in range(begin, end):
        first, own = offsets[graph], nodes[offsets[graph] : offsets[graph + 1]]
        score_items(reading, graph, first, own, has_interest, table, items[graph], work, scores[graph])
