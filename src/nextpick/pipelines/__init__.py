"""Kedro wiring. Nodes are a few lines that call the library packages.

Every module here that has a `create_pipeline` is registered under its name. nextpick's own pipelines tag
their nodes with that name, and `project/hooks.py` lists the names of datasets that have a meaning.
"""

from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd
from kedro.pipeline import Node, Pipeline

# Kedro has no hook within a node, so the hooks listen here.
epoch_listeners: list[Callable[[pd.DataFrame], None]] = []


def announce_epoch(curves: pd.DataFrame) -> None:
    for listener in epoch_listeners:
        listener(curves)


def group(name: str, *nodes: Node) -> Pipeline:
    """Nodes that Kedro-Viz draws as one box, which opens on a click."""
    return Pipeline(nodes, namespace=name, prefix_datasets_with_namespace=False)


def own_names(pipeline: str, datasets: Iterable[str]) -> list[str]:
    """The names that `own_copy` gives to these datasets. The catalog keeps them in memory."""
    return [name if name.startswith("params:") else f"{pipeline}__{name}" for name in datasets]


def own_copy(pipeline: str, borrowed: Pipeline, provenance: str) -> Pipeline:
    """Another pipeline's nodes, made to leave that one's tables alone."""
    datasets = sorted(borrowed.all_outputs())
    renamed = dict(zip(datasets, own_names(pipeline, datasets), strict=True))
    outputs = renamed | {provenance: f"{pipeline}_provenance"}
    return Pipeline(
        borrowed, outputs=outputs, namespace=f"{pipeline}_data", prefix_datasets_with_namespace=False
    )


def checkpoint_folder(out: str | Path, pipeline: str) -> Path:
    """Where a pipeline keeps what a rerun can resume from. The hooks remove it once a whole run succeeds."""
    return Path(out) / "06_models" / f"{pipeline}_steps" / "checkpoint"
