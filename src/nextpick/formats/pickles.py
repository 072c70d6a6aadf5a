"""SR-GNN's pickles, the form in which the standard Diginetica and Yoochoose splits are shared."""

import pickle
from itertools import chain
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa

from nextpick.core.errors import NextpickError
from nextpick.formats.cells import Cells, encoded_text
from nextpick.formats.files import inner_name, open_bytes, uncompressed
from nextpick.formats.rows import Rows
from nextpick.formats.table import Workspace

_TEST, _TRAIN_PAIRS, _TRAIN_SESSIONS = "test.txt", "train.txt", "all_train_seq.txt"
_PICKLE_STARTS = (b"\x80", b"((l", b"(lp")
_DAMAGE = (pickle.UnpicklingError, EOFError, ValueError, TypeError, LookupError, AttributeError, MemoryError)

# A session's clicks, and how many of its last clicks are the label of a pair.
Session = tuple[list[Any], int]


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, and loading that could run code")


def pickles_among(files: list[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for file in files:
        if inner_name(file) in (_TEST, _TRAIN_PAIRS, _TRAIN_SESSIONS):
            with open_bytes(file) as stream:
                is_pickle = stream.read(3).startswith(_PICKLE_STARTS)
            if is_pickle and found.setdefault(inner_name(file), file) != file:
                raise NextpickError("It holds several sets of SR-GNN's pickles. Name the folder of one.")
    return found


def read_pickles(files: dict[str, Path], workspace: Workspace) -> tuple[pd.DataFrame, Rows]:
    if _TEST not in files or len(files) < 2:
        raise NextpickError(
            f"SR-GNN's pickles are read as a folder with {_TEST}, and {_TRAIN_PAIRS} or {_TRAIN_SESSIONS}."
        )
    train_name = _TRAIN_PAIRS if _TRAIN_PAIRS in files else _TRAIN_SESSIONS
    train, test = (_sessions(uncompressed(files[name], workspace)) for name in (train_name, _TEST))
    sessions = train + test
    lengths = np.array([len(clicks) for clicks, _ in sessions])
    pairs = np.array([count for _, count in sessions])
    session = np.repeat(np.arange(len(sessions)), lengths)
    clicks_to_end = np.cumsum(lengths)[session] - np.arange(len(session))
    items = pa.array(list(chain.from_iterable(clicks for clicks, _ in sessions)))
    table = pd.DataFrame(
        {
            "session": Cells.join("session", [encoded_text(pa.array(session + 1))]).ids(),
            "item": Cells.join("item", [encoded_text(items)]).ids(),
            "test": session >= len(train),
            "target": clicks_to_end <= pairs[session],
        }
    )
    note = (
        f"Rebuilt sessions from {pairs[: len(train)].sum():,} training pairs in {train_name} "
        f"and {pairs[len(train) :].sum():,} test pairs in {_TEST}."
    )
    return table, Rows("SR-GNN pickles", len(table), notes=[note])


def _sessions(file: Path) -> list[Session]:
    try:
        with open_bytes(file) as stream:
            content = _PlainUnpickler(stream).load()
        if inner_name(file) == _TRAIN_SESSIONS:
            sessions = [(clicks, len(clicks) - 1) for clicks in content if clicks]
        else:
            sessions = _chained(*content)
        if {type(click) for clicks, _ in sessions for click in clicks} not in ({int}, {str}):
            raise ValueError("it holds no lists of item ids")
    except _DAMAGE as error:
        raise NextpickError(f"{file.name} is not one of SR-GNN's pickles of plain lists: {error}.") from error
    return sessions


def _chained(prefixes: list[list[Any]], labels: list[Any]) -> list[Session]:
    """Join each pair to the one before it where they are consecutive prefixes of one session.

    A pair that has lost its neighbours is a session of its own, in which only the last click is a label.
    """
    sessions: list[Session] = []
    previous_prefix = None
    for prefix, label in zip(prefixes, labels, strict=True):
        if not prefix:
            raise ValueError("a pair has an empty prefix")
        clicks = [*prefix, label]
        if clicks == previous_prefix:
            sessions[-1] = (sessions[-1][0], sessions[-1][1] + 1)
        else:
            sessions.append((clicks, 1))
        previous_prefix = list(prefix)
    return sessions
