"""Session graphs (eq. 1-4), packed end to end with no padding."""

from typing import Any, NamedTuple, TypeAlias

import numba
import numpy as np

from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.log import SessionLog
from nextpick.sessions.data.prefixes import NONE, Prefixes

Numbers: TypeAlias = Any  # an array, or in training a tensor


class Graphs(NamedTuple):
    """Graph g owns nodes `offsets[g]:offsets[g + 1]`, its distinct items, most recently clicked first.

    Any nodes past the last offset are filler that no result depends on.
    """

    offsets: Numbers
    items: Numbers  # [nodes]
    graph: Numbers  # [nodes] the graph that owns each node
    age: Numbers  # [nodes] clicks since the item's last; from `window` up in the user's earlier sessions
    repeats: Numbers  # [nodes] clicks on the item
    kinds: Numbers  # [nodes] the furthest that the item got: click, cart or purchase
    edge_offsets: Numbers
    edges: Numbers  # [transitions, 2] source and destination node; a repeated transition is listed again
    weights: Numbers  # [transitions, 2] 1 / the source's out-degree, 1 / the destination's in-degree
    width: int  # the most nodes in one graph
    ordered: bool  # false for sets, which have no edges, and whose own nodes all have age 0

    @property
    def sizes(self) -> Numbers:
        return self.offsets[1:] - self.offsets[:-1]


class Sample(NamedTuple):
    """Which clicks of its window a graph takes: the `latest`, and one in `stride` of the others."""

    latest: int
    stride: int
    phase: int


WHOLE = Sample(0, 1, 0)


def build_graphs(
    prefixes: Prefixes,
    past: SessionLog,
    known: np.ndarray,
    window: int,
    history: int,
    multiple: int = 1,
    ordered: bool = True,
    sample: Sample = WHOLE,
) -> Graphs:
    """Graphs of each prefix's last `window` `known` clicks and `history` more from its user's past (3.3).

    Filler rounds the nodes up to a `multiple`, a larger one in a large batch, because bfloat16 products
    are compiled anew for every new shape.
    """
    arrays = _build(
        prefixes.items, prefixes.kinds, prefixes.first, prefixes.stop, prefixes.earlier,
        past.items, past.kinds, past.starts, past.earlier, known, window, history, multiple, ordered,
        *sample,
    )  # fmt: skip
    return Graphs._make((*arrays, ordered))


@numba.njit(cache=True, nogil=True)
def _build(
    items: np.ndarray,
    kinds: np.ndarray,
    first: np.ndarray,
    stop: np.ndarray,
    earlier: np.ndarray,
    past_items: np.ndarray,
    past_kinds: np.ndarray,
    past_starts: np.ndarray,
    past_earlier: np.ndarray,
    known: np.ndarray,
    window: int,
    history: int,
    multiple: int,
    ordered: bool,
    latest: int,
    stride: int,
    phase: int,
) -> tuple:
    room = np.minimum(stop - first, window).sum() + history * (earlier != NONE).sum()
    room += multiple + room // 16
    offsets, edge_offsets = np.zeros(len(first) + 1, np.int64), np.zeros(len(first) + 1, np.int64)
    item, graph, age, repeats, kind = np.zeros((5, room), np.int64)
    edges, degrees = np.empty((room, 2), np.int64), np.zeros((room, 2), np.float32)
    nodes = transitions = width = 0
    for g in range(len(first)):
        clicks, actions, session = items[first[g] : stop[g]], kinds[first[g] : stop[g]], earlier[g]
        clock, limit = 0, window
        while True:
            successor, opened = NONE, clock
            for place in range(len(clicks) - 1, -1, -1):
                clicked = clicks[place]
                if clock == limit:
                    break
                if clicked == UNKNOWN or not known[clicked]:
                    continue
                if latest <= clock < window and (clock + g + phase) % stride:
                    clock += 1
                    continue
                node = offsets[g]
                while node < nodes and item[node] != clicked:
                    node += 1
                if node == nodes:
                    item[node], graph[node], age[node] = clicked, g, clock if ordered else opened
                    nodes += 1
                repeats[node] += 1
                if (age[node] < window) == (clock < window):  # last month's purchase is not this visit's
                    kind[node] = max(kind[node], actions[place])
                if ordered and successor != NONE:
                    edges[transitions, 0], edges[transitions, 1] = node, successor
                    degrees[node, 0] += 1
                    degrees[successor, 1] += 1
                    transitions += 1
                successor = node
                clock += 1
            clock, limit = max(clock, window), window + history
            if session == NONE or clock == limit:
                break
            clicks = past_items[past_starts[session] : past_starts[session + 1]]
            actions = past_kinds[past_starts[session] : past_starts[session + 1]]
            session = past_earlier[session]
        offsets[g + 1], edge_offsets[g + 1], width = nodes, transitions, max(width, nodes - offsets[g])
    while multiple > 1 and nodes > 32 * multiple:
        multiple *= 2
    filled = nodes + -nodes % multiple
    item[nodes:filled], graph[nodes:filled] = item[0], len(first) - 1
    weights = np.empty((transitions, 2), np.float32)
    for edge in range(transitions):
        for side in range(2):
            weights[edge, side] = 1 / degrees[edges[edge, side], side]
    return (
        offsets, item[:filled], graph[:filled], age[:filled], repeats[:filled], kind[:filled],
        edge_offsets, edges[:transitions], weights, width,
    )  # fmt: skip
