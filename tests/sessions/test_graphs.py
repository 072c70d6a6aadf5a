import numpy as np
import pytest
import torch

from nextpick.sessions.data.prefixes import NONE
from nextpick.sessions.network.graphs import Sample, build_graphs
from nextpick.sessions.network.kernels.messages import gather_messages
from tests.sessions.helpers import EVERY_ITEM, graphs_of, log_of, prefixes_of


def adjacency(graphs):
    """A_out and A_in as the network applies them, with rows and columns in item order."""
    identity, order = torch.eye(len(graphs.items)), graphs.items.argsort()
    return [
        half[order][:, order].numpy()
        for half in gather_messages(torch.cat([identity, identity], 1), graphs).chunk(2, 1)
    ]


@pytest.mark.parametrize(
    ("session", "outgoing", "incoming"),
    [
        (  # Figure 2
            [1, 2, 3, 1, 3, 4, 2],
            [[0, 1 / 2, 1 / 2, 0], [0, 0, 1, 0], [1 / 2, 0, 0, 1 / 2], [0, 1, 0, 0]],
            [[0, 0, 1, 0], [1 / 2, 0, 0, 1 / 2], [1 / 2, 1 / 2, 0, 0], [0, 0, 1, 0]],
        ),
        ([5, 5, 5], [[1]], [[1]]),
        ([1, 2, 1, 2], [[0, 1], [1, 0]], [[0, 1], [1, 0]]),
        ([1, 2, 1, 2, 1, 3], [[0, 2 / 3, 1 / 3], [1, 0, 0], [0, 0, 0]], [[0, 1, 0], [1, 0, 0], [1, 0, 0]]),
        ([9], [[0]], [[0]]),
    ],
)
def test_edge_weights_are_counts(session, outgoing, incoming):
    np.testing.assert_allclose(adjacency(graphs_of([session])), [outgoing, incoming], rtol=1e-6)


def test_a_long_session_keeps_its_latest_known_clicks():
    graphs = graphs_of([[1, 2, 3, 4, -1, 3]], window=3)
    assert (graphs.items.tolist(), graphs.age.tolist(), graphs.repeats.tolist()) == ([3, 4], [0, 1], [2, 1])


def test_earlier_sessions_join_the_graph_with_no_edge_between_sessions():
    log = log_of([[1, 2], [8, 9], [3, 4]], [0, 1, 0], days=[0, 1, 2])
    graphs = build_graphs(prefixes_of([[5, 4]], earlier=[2]), log, EVERY_ITEM, window=10, history=3)
    assert graphs.items.tolist() == [4, 5, 3, 2]
    assert graphs.age.tolist() == [0, 1, 11, 12]
    assert graphs.items[graphs.edges].tolist() == [[5, 4], [3, 4]]


def test_a_session_never_sees_a_later_or_a_still_open_one():
    log = log_of([[1, 2]] * 5, [0, 0, 0, -1, 0])
    log.times[:] = 0, 1, 2, 9, 5, 6, 7, 8, 10, 11
    assert log.earlier.tolist() == [NONE, 0, 0, NONE, 2]


def test_a_node_has_the_furthest_kind_of_this_session_and_rare_items_are_skipped():
    log, asked = log_of([[1]], [0], kinds=[[2]]), prefixes_of([[1, 2, 3, 2, 2]], [0], [[0, 0, 0, 1, 0]])
    graphs = build_graphs(asked, log, np.arange(4) != 3, window=10, history=3)
    assert (graphs.items.tolist(), graphs.kinds.tolist()) == ([2, 1], [1, 0])


def test_a_set_has_no_edges_and_no_latest_item():
    graphs = build_graphs(prefixes_of([[5, 4]], [0]), log_of([[1, 2]], [0]), EVERY_ITEM, 10, 3, ordered=False)
    assert (len(graphs.edges), graphs.age.tolist()) == (0, [0, 0, 10, 10])


def test_a_sample_keeps_the_latest_clicks_and_shares_the_older_among_its_graphs():
    prefixes = prefixes_of([list(range(12))] * 3)
    graphs = build_graphs(
        prefixes, log_of([[1]]), EVERY_ITEM, 8, 0, sample=Sample(latest=2, stride=3, phase=0)
    )
    assert graphs.items.reshape(3, 4).tolist() == [[11, 10, 8, 5], [11, 10, 9, 6], [11, 10, 7, 4]]
    assert graphs.age[:4].tolist() == [0, 1, 3, 6]
    assert graphs.items[graphs.edges[:3]].tolist() == [[10, 11], [8, 10], [5, 8]]
