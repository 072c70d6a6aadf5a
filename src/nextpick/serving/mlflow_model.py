"""A saved model as an MLflow pyfunc. MLflow stores this very file in place of a pickle."""

import warnings
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow
import pandas as pd
from mlflow.models import Model, ModelSignature
from mlflow.pyfunc.model import PythonModel
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import Array

from nextpick.core.environment import PACKAGE
from nextpick.serving.families import FAMILIES, family_of
from nextpick.serving.loading import load

_INPUTS = {
    "piagnn": [ColSpec(Array(DataType.string), "session"), ColSpec(DataType.string, "user", required=False)],
    "larc": [ColSpec(DataType.string, "user")],
}
_OUTPUTS = [ColSpec(Array(DataType.string), "items"), ColSpec(Array(DataType.double), "scores")]
_LIBRARIES = [
    "duckdb",
    "filelock",
    "mlflow",
    "numba",
    "numpy",
    "pandas",
    "pyarrow",
    "pydantic",
    "scipy",
    "torch",
    "tqdm",
]


class RecommenderModel(PythonModel):
    """One row in, one row out, as Spark needs: each list is an array of ids beside an array of scores."""

    def load_context(self, context: Any) -> None:
        self._family = family_of(load(context.artifacts["model"]))
        self._family.warm_up()

    def predict(
        self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None
    ) -> pd.DataFrame:
        k = (params or {}).get("k", self._family.default_k)
        return _one_row_each(*self._family.lists_for_rows(model_input, k))


def _one_row_each(lists: pd.DataFrame, answered: Any, asked: Any) -> pd.DataFrame:
    starts = [*(lists["rank"] == 1).to_numpy().nonzero()[0], len(lists)]
    spans = {asker: slice(*starts[n : n + 2]) for n, asker in enumerate(answered)}
    rows = [spans.get(asker, slice(0)) for asker in asked]
    items, scores = lists["item"].tolist(), lists["score"].tolist()
    return pd.DataFrame({"items": [items[row] for row in rows], "scores": [scores[row] for row in rows]})


def write_pyfunc(kind: str, model_file: Path, folder: Path, logged_id: str, run: str | None) -> None:
    """Write the MLflow model that wraps `model_file` to `folder`."""
    parameters = ParamSchema([ParamSpec("k", DataType.long, FAMILIES[kind].default_k)])
    warnings.filterwarnings("ignore", ".*An input example was not provided")  # it would hold a user's data
    mlflow.pyfunc.save_model(
        folder,
        mlflow_model=Model(run_id=run, model_id=logged_id, model_uuid=logged_id),
        python_model=__file__,
        artifacts={"model": model_file.absolute().as_uri()},
        # The package is on no index, so the model carries it. A build tag such as +cpu is on none either.
        code_paths=[str(PACKAGE)],
        pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in _LIBRARIES],
        signature=ModelSignature(Schema([*_INPUTS[kind]]), Schema([*_OUTPUTS]), parameters),
    )


mlflow.models.set_model(RecommenderModel())
