"""A recorded network, and the compiled loop that runs it with no torch. `tracing` does the recording."""

from typing import NamedTuple

import numpy as np

from nextpick.core.threads import in_threads
from nextpick.sessions.network.graphs import Graphs
from nextpick.sessions.network.kernels.common import F32, serial, within
from nextpick.sessions.network.kernels.lanes import LANES, exp, load_whole, maximum, store
from nextpick.sessions.network.kernels.rows import (
    PANEL,
    TINY,
    add_scaled,
    aligned,
    attend_to,
    clear,
    dot,
    multiply,
    set_scaled,
)

ADD, SUBTRACT, MULTIPLY, SIGMOID, TANH, RELU = range(6)
LINEAR, ATTEND, MESSAGES, ITEMS, USERS, EMBED, COLUMNS, FOR_NODES, LAST_CLICK, LENGTH, OUTPUT = range(6, 17)
FEATURES = ("age", "repeats", "kinds", "sizes", "none")
QUERY, KEYS, VALUES, HEAD = range(4)  # the parts of a reading
_CHUNK_NODES = 48  # are taken through all the steps together, so that their rows stay in the cache


class Step(NamedTuple):
    """Registers hold a row for each node or for each graph of a chunk."""

    operation: int
    per_node: bool
    width: int
    option: int  # a number of inputs, a feature, a first column or a part of the reading
    start: int  # its weights are `numbers[start:stop]`
    stop: int
    result: int  # this and the rest are registers
    first: int
    second: int
    third: int


class Program(NamedTuple):
    steps: np.ndarray  # a `Step` in each row
    numbers: np.ndarray
    registers: int
    widest: int

    def read(self, graphs: Graphs, vectors: np.ndarray, users: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """[parts, nodes, d], from every item's vector, each graph's user, and every user's offset.

        `QUERY` has a row for each graph, and the other parts one for each node. No graph may be empty.
        """
        reading = np.zeros((HEAD + 1, len(graphs.items), vectors.shape[1]), F32)
        in_threads(
            lambda part: _run(*self, vectors, users, offsets, *graphs, part.start, part.stop, reading),
            len(users),
        )
        return reading


@within
def _each_number(operation: int, width: int, left: np.ndarray, right: np.ndarray, result: np.ndarray) -> None:
    for row in range(len(result)):
        for at in range(0, width, LANES):
            x, y = load_whole(left, (row, at)), load_whole(right, (row, at))
            if operation == ADD:
                x += y
            elif operation == SUBTRACT:
                x -= y
            elif operation == MULTIPLY:
                x *= y
            elif operation == SIGMOID:
                x = 1 / (1 + exp(0 - x))
            elif operation == TANH:
                x = 2 / (1 + exp(-2 * x)) - 1
            else:
                x = maximum(x, 0)
            store(result, (row, at), x)


@within
def _gather_messages(
    messages: np.ndarray, d: int, edges: np.ndarray, weights: np.ndarray, base: int, result: np.ndarray
) -> None:
    for row in range(len(result)):
        clear(result[row])
    for edge in range(len(edges)):
        for side in range(2):
            receiver, sender, half = edges[edge, side] - base, edges[edge, 1 - side] - base, side * d
            add_scaled(result[receiver, half:], weights[edge, side], messages[sender, half : half + d])


@within
def _mean_of_latest(nodes: np.ndarray, age: np.ndarray, result: np.ndarray) -> None:
    """The nodes of age 0 come first. There is one in a sequence, and a set has one for each of its items."""
    count = 1
    while count < len(age) and age[count] == 0:
        count += 1
    clear(result)
    for node in range(count):
        add_scaled(result, F32(1 / count), nodes[node, : len(result)])


@serial
def _run(
    steps: np.ndarray,
    numbers: np.ndarray,
    register_count: int,
    widest: int,
    vectors: np.ndarray,
    users: np.ndarray,
    user_offsets: np.ndarray,
    offsets: np.ndarray,
    items: np.ndarray,
    graph: np.ndarray,
    age: np.ndarray,
    repeats: np.ndarray,
    kinds: np.ndarray,
    edge_offsets: np.ndarray,
    edges: np.ndarray,
    weights: np.ndarray,
    most_nodes: int,
    ordered: bool,
    begin: int,
    last: int,
    reading: np.ndarray,
) -> None:
    room = min(max(_CHUNK_NODES, most_nodes), len(items))
    registers = aligned(register_count * room * widest).reshape(register_count, room, widest)
    attention, places = np.empty(most_nodes, F32), np.arange(room)
    while begin < last:
        end, base = begin + 1, offsets[begin]
        while end < last and offsets[end + 1] - base <= room:
            end += 1
        for step in steps:
            operation, per_node, width, option = step[0], step[1], step[2], step[3]
            own, top = numbers[step[4] : step[5]], base if per_node else begin
            result = registers[step[6], : (offsets[end] if per_node else end) - top]
            first, second, third = registers[step[7]], registers[step[8]], registers[step[9]]
            if operation < LINEAR:
                _each_number(operation, width, first, second, result)
            elif operation == LINEAR:
                multiply(first[: len(result)], option, own, result)
            elif operation == MESSAGES:
                low, high = edge_offsets[begin], edge_offsets[end]
                _gather_messages(first, width // 2, edges[low:high], weights[low:high], base, result)
            else:
                for row in range(len(result)):
                    at, target = top + row, result[row, :width]
                    owner = graph[at] if per_node else at
                    low, high = offsets[owner] - base, offsets[owner + 1] - base
                    if operation == ATTEND:
                        nodes = places[low:high]
                        attend_to(first[row, :width], second, third, nodes, attention[: len(nodes)], target)
                        continue
                    if operation == LAST_CLICK:
                        _mean_of_latest(first[low:], age[base + low : base + high], target)
                        continue
                    # Each of the rest copies one row.
                    source, scale = first[row, :width], F32(1)
                    if operation == ITEMS:
                        source = vectors[items[at]]
                    elif operation == USERS and not 0 <= users[at] < len(user_offsets):
                        clear(target)
                        continue
                    elif operation == USERS:
                        source = user_offsets[users[at]]
                    elif operation == EMBED:
                        panels = (width + PANEL - 1) // PANEL
                        place = (age[at], repeats[at], kinds[at], high - low, 0)[option] * panels
                        place = min(place, len(own) - panels)
                        for panel in range(panels):
                            set_scaled(result[row, panel * PANEL :], scale, own[place + panel])
                        continue
                    elif operation == COLUMNS:
                        source = first[row, option : option + width]
                    elif operation == FOR_NODES:
                        source = first[owner - begin, :width]
                    elif operation == LENGTH:
                        scale = own[0, 0] / np.sqrt(dot(source, source) + F32(TINY))
                    elif operation == OUTPUT:
                        target = reading[option, at]
                    set_scaled(target, scale, source)
        begin = end
