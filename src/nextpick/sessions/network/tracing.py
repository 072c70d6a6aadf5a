"""Recording the network's definition as a `Program`, by running it once on placeholders.

The program is made anew from the weights whenever a model is opened, so no model file holds one.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nextpick.sessions.network import definition
from nextpick.sessions.network import program as op
from nextpick.sessions.network.kernels.rows import PANEL, aligned_copy, as_panels
from nextpick.sessions.network.program import FEATURES, Program, Step
from nextpick.sessions.settings import PIAGNNSettings

_NO_NUMBERS = np.zeros((0, PANEL), np.float32)


def traced(settings: PIAGNNSettings, arrays: dict[str, np.ndarray]) -> Program:
    """Raises KeyError or TypeError if the network's weights, in `arrays`, do not fit the settings."""
    tracer, d = Tracer(), settings.dimensions
    items, users = tracer.record(op.ITEMS, True, d), tracer.record(op.USERS, False, d)
    reading = definition.read(_Named(arrays, "network"), settings, tracer, items, users)
    for part, rows in enumerate(reading):
        if rows is not None:
            _require(rows.width == (2 if part == op.HEAD else d))
            tracer.record(op.OUTPUT, rows.per_node, rows.width, rows, option=part)
    return tracer.program()


@dataclass(frozen=True)
class Placeholder:
    """The result of one step. It answers to the same calls as a tensor."""

    tracer: "Tracer"
    step: int
    per_node: bool
    width: int

    def then(self, operation: int, *others: "Placeholder", **details: Any) -> "Placeholder":
        details = {"per_node": self.per_node, "width": self.width} | details
        per_node, width = details.pop("per_node"), details.pop("width")
        return self.tracer.record(operation, per_node, width, self, *others, **details)

    def __add__(self, other: Any) -> "Placeholder":
        return self._with(op.ADD, other)

    def __sub__(self, other: Any) -> "Placeholder":
        return self._with(op.SUBTRACT, other)

    def __mul__(self, other: Any) -> "Placeholder":
        return self._with(op.MULTIPLY, other)

    def __matmul__(self, matrix: np.ndarray) -> "Placeholder":
        return self.mapped(matrix.T, None)

    def mapped(self, weight: np.ndarray, bias: np.ndarray | None) -> "Placeholder":
        _require(weight.shape[1:] == (self.width,) and (bias is None or bias.shape == weight.shape[:1]))
        return self.then(op.LINEAR, width=len(weight), option=self.width, numbers=as_panels(weight, bias))

    def sigmoid(self) -> "Placeholder":
        return self.then(op.SIGMOID)

    def tanh(self) -> "Placeholder":
        return self.then(op.TANH)

    def relu(self) -> "Placeholder":
        return self.then(op.RELU)

    def chunk(self, parts: int, dim: int) -> list["Placeholder"]:
        width = self.width // parts
        return [self.then(op.COLUMNS, width=width, option=part * width) for part in range(parts)]

    def _with(self, operation: int, other: Any) -> "Placeholder":
        if not isinstance(other, Placeholder):
            row = np.full((1, self.width), other) if np.isscalar(other) else other
            other = self.tracer.looked_up(row, "none", self.per_node)
        _require((other.per_node, other.width) == (self.per_node, self.width))
        return self.then(operation, other)


class Tracer:
    """`definition.Operations` that record each step in place of taking it."""

    def __init__(self) -> None:
        self._steps: list[Step] = []  # in which each step has a register of its own
        self._numbers = [_NO_NUMBERS]

    def record(
        self,
        operation: int,
        per_node: bool,
        width: int,
        *inputs: Placeholder,
        option: int = 0,
        numbers: np.ndarray = _NO_NUMBERS,
    ) -> Placeholder:
        start, step = self._steps[-1].stop if self._steps else 0, len(self._steps)
        reads = [*(rows.step for rows in inputs), step, step, step][:3]
        self._steps.append(
            Step(operation, per_node, width, option, start, start + len(numbers), step, *reads)
        )
        self._numbers.append(numbers)
        return Placeholder(self, step, per_node, width)

    def program(self) -> Program:
        """The steps, with each register used again once its rows are no longer needed."""
        last_use = {used: step.result for step in self._steps for used in step[-4:]}
        held: dict[int, int] = {}
        steps = []
        for step in self._steps:
            held[step.result] = min(set(range(len(held) + 1)) - set(held.values()))
            steps.append([*step[:-4], *(held[used] for used in step[-4:])])
            held = {used: register for used, register in held.items() if last_use[used] > step.result}
        table, widest = np.array(steps, np.int64), max(step.width for step in self._steps)
        numbers = aligned_copy(np.concatenate(self._numbers))
        return Program(table, numbers, int(table[:, -4:].max()) + 1, widest + -widest % PANEL)

    def looked_up(self, table: np.ndarray, feature: str, per_node: bool) -> Placeholder:
        _require(table.ndim == 2 and table.size > 0)
        padded = np.zeros((len(table), table.shape[1] + -table.shape[1] % PANEL))
        padded[:, : table.shape[1]] = table
        return self.record(
            op.EMBED,
            per_node,
            table.shape[1],
            option=FEATURES.index(feature),
            numbers=padded.reshape(-1, PANEL),
        )

    def dropout(self, rows: Placeholder) -> Placeholder:
        return rows

    def embed(self, table: np.ndarray, feature: str) -> Placeholder:
        return self.looked_up(table, feature, feature != "sizes")

    def for_nodes(self, per_graph: Placeholder) -> Placeholder:
        return per_graph.then(op.FOR_NODES, per_node=True)

    def at_last_click(self, nodes: Placeholder) -> Placeholder:
        return nodes.then(op.LAST_CLICK, per_node=False)

    def gather_messages(self, messages: Placeholder) -> Placeholder:
        return messages.then(op.MESSAGES)

    def attend(self, queries: Placeholder, keys: Placeholder, values: Placeholder) -> Placeholder:
        _require(queries.width == keys.width == values.width)
        return queries.then(op.ATTEND, keys, values)

    def with_length(self, rows: Placeholder, length: float) -> Placeholder:
        return rows.then(op.LENGTH, numbers=np.full((1, PANEL), length))


class _Named:
    """The arrays whose names start with a prefix, reached as torch's modules would be."""

    def __init__(self, arrays: dict[str, np.ndarray], prefix: str) -> None:
        self._arrays, self._prefix = arrays, prefix

    def __getattr__(self, name: Any) -> Any:
        path = f"{self._prefix}.{name}"
        if not any(known == path or known.startswith(f"{path}.") for known in self._arrays):
            raise KeyError(path)
        return self._arrays[path] if path in self._arrays else _Named(self._arrays, path)

    __getitem__ = __getattr__

    def __call__(self, rows: Placeholder) -> Placeholder:
        return rows.mapped(self.weight, self._arrays.get(f"{self._prefix}.bias"))


def _require(fits: bool) -> None:
    """The compiled loop checks no bounds, so a damaged file must stop here."""
    if not fits:
        raise TypeError("its weights do not have the shapes that its settings give")
