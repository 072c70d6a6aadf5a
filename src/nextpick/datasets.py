"""kedro-datasets' classes with an atomic save. Their own destroy the good file when a save fails."""

import json
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import fsspec
import pyarrow.parquet as pq
from kedro.io import AbstractVersionedDataset, Version
from kedro.io.core import get_protocol_and_path
from kedro_datasets import json as json_datasets
from kedro_datasets import pandas as pandas_datasets
from kedro_datasets import text as text_datasets
from kedro_datasets._typing import JSONPreview, TablePreview

from nextpick.core.atomic import replacing
from nextpick.core.model_file import FILE_NAME
from nextpick.core.provenance import Provenance
from nextpick.core.recommender import Recommender
from nextpick.serving.loading import load

_UTF_8 = {
    "open_args_save": {"mode": "w", "encoding": "utf-8"},
    "open_args_load": {"mode": "r", "encoding": "utf-8"},
}


class Relocatable:
    """A dataset whose file a run can keep elsewhere until it has succeeded."""

    _filepath: PurePosixPath
    _protocol: str
    _version: Version | None

    @property
    def local_path(self) -> Path | None:
        """None for a remote file. For a versioned one, the folder of its versions."""
        return Path(self._filepath) if self._protocol == "file" else None

    @property
    def is_versioned(self) -> bool:
        return self._version is not None

    def relocate(self, path: Path) -> None:
        self._filepath = PurePosixPath(path.as_posix())


class _Atomic(Relocatable):
    """An object store shows a file only once it is whole, so only a local one needs a scratch file."""

    _scratch: Path | None = None

    def save(self, data: Any) -> None:
        # Without Kedro's wrapper, which the subclass gets too, and which checks versions.
        write = super().save.__wrapped__  # type: ignore[misc]
        if self.local_path is None:
            write(self, data)
            return
        try:
            with replacing(Path(self._get_save_path())) as self._scratch:
                write(self, data)
        finally:
            self._scratch = None

    def _get_save_path(self) -> Any:
        return self._scratch or super()._get_save_path()  # type: ignore[misc]


class TableDataset(_Atomic, pandas_datasets.ParquetDataset):
    """A DataFrame as Parquet."""

    DEFAULT_SAVE_ARGS = {"index": False}  # noqa: RUF012

    def preview(self, nrows: int = 10) -> TablePreview:
        """The stock preview reads the whole file."""
        with self._fs.open(str(self._get_load_path())) as stream:
            file = pq.ParquetFile(stream)
            head = next(file.iter_batches(nrows), file.schema_arrow.empty_table()).to_pandas()
        return TablePreview(json.loads(head.to_json(orient="split", date_format="iso")))


class CSVDataset(_Atomic, pandas_datasets.CSVDataset):
    """A DataFrame of figures, for people to open."""

    def preview(self, nrows: int = 100) -> TablePreview:
        """The stock preview stops at five rows, and an empty cell makes it invalid JSON."""
        return TablePreview(json.loads(self.load().head(nrows).to_json(orient="split", double_precision=4)))


class JSONDataset(_Atomic, json_datasets.JSONDataset):
    DEFAULT_SAVE_ARGS = {"indent": 2, "allow_nan": False}  # noqa: RUF012


class TextDataset(_Atomic, text_datasets.TextDataset):
    """A page of HTML, or any other text."""

    DEFAULT_FS_ARGS = _UTF_8


class ProvenanceDataset(TextDataset):
    def load(self) -> Provenance:
        return Provenance.model_validate_json(super().load())

    def save(self, data: Provenance) -> None:
        _Atomic.save(self, data.model_dump_json(indent=2))

    def preview(self) -> JSONPreview:
        return JSONPreview(super().load())


class ModelDataset(Relocatable, AbstractVersionedDataset[Recommender, Recommender]):
    """A model's folder, as `nextpick.load` opens it."""

    def __init__(
        self,
        filepath: str,
        version: Version | None = None,
        credentials: dict[str, Any] | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> None:
        self._protocol, path = get_protocol_and_path(filepath, version)
        self._fs, self.metadata = fsspec.filesystem(self._protocol, **credentials or {}), metadata
        super().__init__(PurePosixPath(path), version, self._fs.exists, self._fs.glob)

    def load(self) -> Recommender:
        if self.local_path:
            return load(self._get_load_path())
        with TemporaryDirectory() as scratch:
            self._fs.get_file(str(self._get_load_path() / FILE_NAME), f"{scratch}/{FILE_NAME}")
            return load(scratch)

    def save(self, data: Recommender) -> None:
        if self.local_path:
            data.save(Path(self._get_save_path()))
            return
        with TemporaryDirectory() as scratch:
            data.save(scratch)
            self._fs.put_file(f"{scratch}/{FILE_NAME}", str(self._get_save_path() / FILE_NAME))

    def _exists(self) -> bool:
        return self._fs.exists(str(self._get_load_path() / FILE_NAME))

    def _describe(self) -> dict[str, Any]:
        return {"filepath": self._filepath, "protocol": self._protocol, "version": self._version}
