"""What the nodes that read get for a source. `catalog:NAME` becomes an input, so its producer runs first."""

from collections.abc import Callable, Mapping, MutableMapping
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any

from kedro.pipeline import Node, Pipeline

from nextpick.core.dotlist import SOURCES
from nextpick.core.errors import NextpickError
from nextpick.formats.sources import Amended
from nextpick.project.parameters import Parameters
from nextpick.project.sources import entry_name, named_frame, with_credentials
from nextpick.serving.forgetting import forgotten_in

Credentials = Callable[[], Mapping[str, Any]]
_LOGS = {"piagnn": "params:clicks", "larc": "params:ratings"}
# The registry outlives a session, and the next one may name other sources.
_wired_and_plain: dict[str, tuple[Pipeline, Pipeline]] = {}


def wire_sources(
    registry: MutableMapping[str, Pipeline], parameters: Parameters, credentials: Credentials
) -> None:
    for name, (wired, plain) in _wired_and_plain.items():
        if registry.get(name) is wired:
            registry[name] = plain
    _wired_and_plain.clear()
    given = {f"params:{name}": getattr(parameters, name) for name in SOURCES}
    entries = {key: entry for key, source in given.items() if (entry := entry_name(source))}
    if not entries and not any("://" in source for source in given.values() if source):
        return
    registered = dict(registry)
    own = [node for pipeline in registered.values() for node in pipeline.nodes if _is_nextpicks(node)]
    for entry in set(entries.values()) & {output for node in own for output in node.outputs}:
        raise NextpickError(f"catalog:{entry} is a dataset that nextpick writes. Give yours another name.")
    for name, plain in registered.items():
        nodes = [_wired(node, entries, credentials) if _reads(node) else node for node in plain.nodes]
        needed = {
            entry for key, entry in entries.items() if any(_reads(n) and key in n.inputs for n in nodes)
        }
        for entry in needed - plain.all_outputs():
            nodes += [
                node for node in _producers(entry, registered) if node.name not in {n.name for n in nodes}
            ]
        registry[name] = Pipeline(nodes)
        _wired_and_plain[name] = registry[name], plain


def amended_logs(
    node: Node, inputs: Mapping[str, Any], journal: str | None, folders: Mapping[str, Path]
) -> dict[str, Amended]:
    """In place of the node's log: one with the journal, and without the users that its folder forgot."""
    amended = {}
    for family, key in _LOGS.items():
        if _is_nextpicks(node) and inputs.get(key):
            forgotten = forgotten_in(folders[family])
            if journal or forgotten:
                amended[key] = Amended(inputs[key], journal, forgotten)
    return amended


def _is_nextpicks(node: Node) -> bool:
    return any(tag.startswith(("piagnn", "larc")) for tag in node.tags)


def _reads(node: Node) -> bool:
    return _is_nextpicks(node) and any(f"params:{name}" in node.inputs for name in SOURCES)


def _producers(entry: str, registered: Mapping[str, Pipeline]) -> list[Node]:
    """The nodes that lead to `entry`, in whichever pipeline has them."""
    holders = (pipeline for pipeline in registered.values() if entry in pipeline.all_outputs())
    return next((pipeline.to_outputs(entry).nodes for pipeline in holders), [])


def _wired(node: Node, entries: Mapping[str, str], credentials: Credentials) -> Node:
    added = sorted({entries[name] for name in node.inputs if name in entries})

    @wraps(node.func)
    def read(*values: Any) -> Any:
        given = dict(zip([*node.inputs, *added], values, strict=True))
        for key in given.keys() & {f"params:{name}" for name in SOURCES}:
            entry, amended = entries.get(key), given[key] if isinstance(given[key], Amended) else None
            source = amended.log if amended else given[key]
            source = named_frame(entry, given[entry]) if entry else with_credentials(source, credentials)
            given[key] = replace(amended, log=source) if amended else source
        return node.func(*(given[name] for name in node.inputs))

    name = node.name.removeprefix(f"{node.namespace}.")
    return Node(
        read, [*node.inputs, *added], node.outputs, name=name, namespace=node.namespace, tags=node.tags
    )
