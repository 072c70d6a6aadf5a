"""Kedro datasets whose saves are atomic. Kedro's own destroy the good file when a save fails."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq
from kedro.io import AbstractDataset
from kedro_datasets._typing import JSONPreview, TablePreview

from nextpick.core.atomic import replacing
from nextpick.core.provenance import Provenance
from nextpick.serving.loading import load


class _LocalDataset(AbstractDataset[Any, Any]):
    def __init__(self, filepath: str, metadata: dict[str, Any] | None = None) -> None:
        self._filepath = Path(filepath)
        self.metadata = metadata

    @property
    def path(self) -> Path:
        return self._filepath

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self.path)}

    def _exists(self) -> bool:
        return self.path.exists()

    def _write_text(self, text: str) -> None:
        with replacing(self.path) as scratch:
            scratch.write_text(text, encoding="utf-8")


class TableDataset(_LocalDataset):
    """A DataFrame as Parquet."""

    def load(self) -> pd.DataFrame:
        return pd.read_parquet(self.path)

    def save(self, data: pd.DataFrame) -> None:
        with replacing(self.path) as scratch:
            data.to_parquet(scratch, index=False)

    def preview(self, nrows: int = 10) -> TablePreview:
        file = pq.ParquetFile(self.path)
        head = next(file.iter_batches(nrows), file.schema_arrow.empty_table()).to_pandas()
        return TablePreview(json.loads(head.to_json(orient="split", date_format="iso")))


class CSVDataset(_LocalDataset):
    """A DataFrame of figures, for people to open."""

    def load(self) -> pd.DataFrame:
        return pd.read_csv(self.path)

    def save(self, data: pd.DataFrame) -> None:
        self._write_text(data.to_csv(index=False, lineterminator="\n"))


class _JSONFile(_LocalDataset):
    def preview(self) -> JSONPreview:
        return JSONPreview(self.path.read_text(encoding="utf-8"))


class JSONDataset(_JSONFile):
    def load(self) -> Any:
        return json.loads(self.path.read_bytes())

    def save(self, data: Any) -> None:
        self._write_text(json.dumps(data, indent=2, allow_nan=False))


class ProvenanceDataset(_JSONFile):
    def load(self) -> Provenance:
        return Provenance.model_validate_json(self.path.read_bytes())

    def save(self, data: Provenance) -> None:
        self._write_text(data.model_dump_json(indent=2))


class TextDataset(_LocalDataset):
    """A page of HTML, or any other text."""

    def load(self) -> str:
        return self.path.read_text(encoding="utf-8")

    def save(self, data: str) -> None:
        self._write_text(data)


class ModelDataset(_LocalDataset):
    """A model's folder, as `nextpick.load` opens it."""

    def load(self) -> Any:
        return load(self.path)

    def save(self, data: Any) -> None:
        data.save(self.path)
