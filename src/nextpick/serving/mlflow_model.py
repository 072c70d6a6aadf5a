"""A saved model as an MLflow pyfunc. MLflow stores this very file in place of a pickle."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.pyfunc.model import PythonModel
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import Array

import nextpick
from nextpick.core.environment import PACKAGE
from nextpick.core.model_file import FILE_NAME
from nextpick.core.vocabulary import as_id
from nextpick.serving.warm_up import warm_up

_INPUTS = {
    "piagnn": [ColSpec(Array(DataType.string), "session"), ColSpec(DataType.string, "user", required=False)],
    "larc": [ColSpec(DataType.string, "user")],
}
_OUTPUTS = [ColSpec(Array(DataType.string), "items"), ColSpec(Array(DataType.double), "scores")]
_DEFAULT_K = {"piagnn": 20, "larc": 10}
_LIBRARIES = ["duckdb", "mlflow", "numba", "numpy", "pandas", "pyarrow", "pydantic", "scipy", "torch", "tqdm"]


class RecommenderModel(PythonModel):
    """One row in, one row out, as Spark needs: each list is an array of ids beside an array of scores."""

    def load_context(self, context: Any) -> None:
        self._model = nextpick.load(context.artifacts["model"])
        warm_up(self._model)

    def predict(
        self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None
    ) -> pd.DataFrame:
        k = (params or {}).get("k", _DEFAULT_K[self._model.kind])
        if self._model.kind == "piagnn":
            lists = self._model.recommend(model_input["session"], k=k, users=model_input.get("user"))
            asked = lists["session"].unique(), range(len(model_input))
        else:
            users = model_input["user"].map(as_id, na_action="ignore")
            lists = self._model.recommend(users.unique(), k=k)
            asked = lists["user"].unique(), users
        return _one_row_each(lists, *asked)


def _one_row_each(lists: pd.DataFrame, answered: Any, asked: Any) -> pd.DataFrame:
    starts = [*(lists["rank"] == 1).to_numpy().nonzero()[0], len(lists)]
    spans = {asker: slice(*starts[n : n + 2]) for n, asker in enumerate(answered)}
    rows = [spans.get(asker, slice(0)) for asker in asked]
    items, scores = lists["item"].tolist(), lists["score"].tolist()
    return pd.DataFrame({"items": [items[row] for row in rows], "scores": [scores[row] for row in rows]})


def log_model(kind: str, folder: Path) -> str:
    """Log and register the model in `folder` under the active run, and return its address."""
    parameters = ParamSchema([ParamSpec("k", DataType.long, _DEFAULT_K[kind])])
    logged = mlflow.pyfunc.log_model(
        name="model",
        python_model=__file__,
        artifacts={"model": str(folder / FILE_NAME)},
        # The package is on no index, so the model carries it. A build tag such as +cpu is on none either.
        code_paths=[str(PACKAGE)],
        pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in _LIBRARIES],
        signature=ModelSignature(Schema([*_INPUTS[kind]]), Schema([*_OUTPUTS]), parameters),
        registered_model_name=kind,
    )
    return f"models:/{kind}/{logged.registered_model_version}"


mlflow.models.set_model(RecommenderModel())
