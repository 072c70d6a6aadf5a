"""A pipeline's files during a run.

They are written under `out/drafts/PIPELINE` and move to their places when the run has succeeded, so the
numbered layers always show one data set leading to its own figures. A partial run takes each stored input
from whichever of the two places agrees with its parameters.
"""

import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from kedro.io import DataCatalog, MemoryDataset
from kedro.pipeline import Node, Pipeline
from kedro.runner import SequentialRunner

from nextpick.core.atomic import copy_atomically
from nextpick.core.environment import shown
from nextpick.core.errors import NextpickError
from nextpick.datasets import Relocatable
from nextpick.project.lineage import Ledger, MadeWith, difference, part_for
from nextpick.project.parameters import parameter_names


class Drafts:
    def __init__(self, name: str, whole: Pipeline, catalog: DataCatalog, out: Path, wanted: MadeWith) -> None:
        self.folder = out / "drafts" / name
        self._whole, self._catalog, self._wanted = whole, catalog, dict(wanted)
        self._published = Ledger(out / ".lineage" / f"{name}.json")
        self._drafted = Ledger(self.folder / ".lineage.json")
        self._known: dict[str, MadeWith] = {}  # for the datasets that this run has made or accepted
        own = whole.all_outputs() - {f"{name}_model"}
        self._stored = {name for name in own if name in catalog and not catalog[name]._EPHEMERAL}
        self._in_memory = own - self._stored
        # Any other dataset is the user's choice, and is written where and when Kedro would write it.
        self._homes = {name: path for name in self._stored if (path := _movable_path(catalog[name]))}
        self._places = {
            name: self.folder / (path.relative_to(out) if path.is_relative_to(out) else f"{name}/{path.name}")
            for name, path in self._homes.items()
        }

    def refuse_overwriting(self, files: Collection[Path]) -> None:
        for path in {path.resolve() for path in self._homes.values()} & {file.resolve() for file in files}:
            raise NextpickError(
                f"{shown(path)} is an input, and this run would replace it. Give another out."
            )

    def prepare(self, run: Pipeline, only_missing: bool, pinned: Collection[str]) -> None:
        """Settle which stored datasets `run` uses. The user has chosen the version of the `pinned` ones."""
        remade = self._remade(run)
        inputs = {name for node in remade for name in node.inputs} | run.inputs()
        needed, written = (inputs & self._stored) - run.all_outputs(), run.all_outputs() & self._stored
        self._choose_drafts(set() if only_missing else written)
        for name in sorted(needed - set(pinned)):
            if problem := self._problem(name):
                raise NextpickError(
                    f"{name} {problem}. Run the whole pipeline, or give the parameters that made it."
                )
        for name in sorted(written) if only_missing else ():
            if problem := self._problem(name):
                if name in self._homes:
                    self._relocate(name, self._places[name])
                elif self._catalog.exists(name):
                    raise NextpickError(f"{name} {problem}. Run without --only-missing-outputs.")
        for node in remade:
            self._remake(node)

    def before_saving(self, name: str) -> None:
        """The entry goes first, so that a crash cannot leave it beside a file of other data."""
        if name in self._homes:
            self._relocate(name, self._places[name])
        ledger = self._drafted if name in self._homes else self._published
        if ledger.pop(name, None) is not None:
            ledger.write()

    def after_saving(self, name: str, node: Node) -> None:
        if name in self._stored | self._in_memory:
            self._known[name] = self._made_by(node)
        if name in self._stored:
            ledger = self._drafted if name in self._homes else self._published
            ledger[name] = self._known[name]
            ledger.write()

    def publish(self) -> bool:
        """False, and nothing moves, if the drafts would lie among files of other data or settings."""
        new = {key: value for made in self._drafted.values() for key, value in made.items()}
        staying = [name for name, path in self._homes.items() if name not in self._drafted and path.exists()]
        if any(name not in self._published or difference(self._published[name], new) for name in staying):
            return not self._drafted
        moves = {file: home for name in self._drafted for file, home in self._files(name)}
        try:
            for home in moves.values():
                home.parent.mkdir(parents=True, exist_ok=True)
                if home.is_dir():
                    raise NextpickError(f"Could not write {shown(home)}: it is a folder.")
            for name in self._drafted:
                self._published.pop(name, None)
            self._published.write()
            for file, home in moves.items():
                _move(file, home)
        except OSError as error:
            raise NextpickError(f"Could not write {error.filename}: {error.strerror}.") from error
        self._published.update(self._drafted)
        self._published.write()
        for name, home in self._homes.items():
            self._relocate(name, home)
        shutil.rmtree(self.folder, ignore_errors=True)
        with suppress(OSError):
            self.folder.parent.rmdir()
        return True

    def _choose_drafts(self, replaced: set[str]) -> None:
        """Keep the drafts of an earlier run that this one can go on from."""
        for name, made in list(self._drafted.items()):
            is_usable = name in self._homes and self._places[name].exists() and name not in replaced
            if is_usable and not difference(made, self._wanted):
                self._accept(name, made)
                self._relocate(name, self._places[name])
            else:
                del self._drafted[name]
        if self.folder.exists():
            self._drafted.write()
        for name in self._homes.keys() - self._drafted.keys():
            for file, _ in self._files(name):
                file.unlink()

    def _problem(self, name: str) -> str | None:
        if name in self._drafted:
            return None
        if not self._catalog.exists(name):
            return "has not been made yet"
        if name not in self._published:
            return "has no record of what it was made with" if name in self._homes else None
        if problem := difference(self._published[name], self._wanted):
            return problem
        self._accept(name, self._published[name])
        return None

    def _accept(self, name: str, made: MadeWith) -> None:
        """Later datasets must agree with this one even on what the run leaves open."""
        self._known[name], self._wanted = made, made | self._wanted

    def _remade(self, run: Pipeline) -> list[Node]:
        """The nodes outside `run` whose results it needs, and which no file keeps."""
        nodes: set[Node] = set()
        missing = run.inputs() & self._in_memory
        while missing:
            found = set(self._whole.only_nodes_with_outputs(*missing).nodes) - nodes
            nodes |= found
            missing = {name for node in found for name in node.inputs} & self._in_memory
        return [node for node in self._whole.nodes if node in nodes]

    def _remake(self, node: Node) -> None:
        results = {name: MemoryDataset(copy_mode="assign") for name in node.outputs}
        inputs = {name: self._catalog[name] for name in node.inputs}
        SequentialRunner().run(Pipeline([node]), DataCatalog(inputs | results))
        for name in results.keys() & self._in_memory:
            self._catalog[name], self._known[name] = results[name], self._made_by(node)

    def _made_by(self, node: Node) -> MadeWith:
        inherited = {key: value for name in node.inputs for key, value in self._known.get(name, {}).items()}
        return inherited | part_for(parameter_names(node.inputs), self._wanted)

    def _files(self, name: str) -> list[tuple[Path, Path]]:
        """Each file of a draft, and where it belongs."""
        place = self._places[name]
        files = [file for file in (place, *place.rglob("*")) if file.is_file()]
        return [(file, self._homes[name] / file.relative_to(place)) for file in files]

    def _relocate(self, name: str, path: Path) -> None:
        dataset = self._catalog[name]
        assert isinstance(dataset, Relocatable)
        dataset.relocate(path)


def _movable_path(dataset: Any) -> Path | None:
    return dataset.local_path if isinstance(dataset, Relocatable) and not dataset.is_versioned else None


def _move(file: Path, home: Path) -> None:
    if file.stat().st_dev == home.parent.stat().st_dev:
        file.replace(home)
    else:
        copy_atomically(file, home)
