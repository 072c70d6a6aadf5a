"""A saved model as an MLflow pyfunc. MLflow stores this very file in place of a pickle."""

import json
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
from nextpick.core.errors import NextpickError
from nextpick.core.vocabulary import UNKNOWN
from nextpick.serving.families import Request, called, family_of
from nextpick.serving.loading import load

_TEXTS = Array(DataType.string)
_USER = ColSpec(DataType.string, "user", required=False)
_ITEM = ColSpec(DataType.string, "item", required=False)
_INPUTS = {
    "piagnn": [
        ColSpec(_TEXTS, "session", required=False),
        _USER,
        *(ColSpec(_TEXTS, name, required=False) for name in ("events", "items")),
        _ITEM,
    ],
    "larc": [_USER, _ITEM],
}
_OUTPUTS = [ColSpec(_TEXTS, "items"), ColSpec(Array(DataType.double), "scores"), ColSpec(_TEXTS, "reasons")]
# MLflow fills in every default, so a parameter that has its default counts as not given.
_PARAMETERS = [
    ParamSpec("job", DataType.string, "recommend"),
    ParamSpec("k", DataType.long, 0),
    ParamSpec("goal", DataType.string, "click"),
    ParamSpec("exclude_seen", DataType.boolean, True),
    ParamSpec("exclude_history", DataType.boolean, False),
    ParamSpec("allow", DataType.string, [], (-1,)),
    ParamSpec("deny", DataType.string, [], (-1,)),
    ParamSpec("where", DataType.string, ""),
    ParamSpec("max_per_category", DataType.long, 0),
    ParamSpec("reasons", DataType.boolean, False),
]
_LIBRARIES = [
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
        request, model = _request(params or {}), self._family.model
        is_similar = request.get("job") == "similar"
        if not set(model_input) & ({"item"} if is_similar else {"session", "user", "items"}):
            raise NextpickError(
                "job=similar needs an item column, and the other jobs a session or user column."
            )
        if not is_similar:
            return _one_row_each(*self._family.lists_for_rows(model_input, request))
        # An unknown item gets an empty list, so that it does not fail the other rows.
        known = [item for item in model_input["item"].unique() if model.items.code(item) != UNKNOWN]
        rules = {name: value for name, value in request.items() if name != "job"}
        found = {item: lists for item in known if len(lists := called(model, "similar_items", item, rules))}
        lists = pd.concat(found.values()) if found else pd.DataFrame({"rank": []})
        return _one_row_each(lists, found, model_input["item"])


def _request(params: dict[str, Any]) -> Request:
    defaults = {spec.name: spec.default for spec in _PARAMETERS}
    request = {name: value for name, value in params.items() if value != defaults[name]}
    try:
        return request | ({"where": json.loads(request["where"])} if "where" in request else {})
    except json.JSONDecodeError as error:
        raise NextpickError('where must be JSON, such as {"category": ["Tea"]}.') from error


def _one_row_each(lists: pd.DataFrame, answered: Any, asked: Any) -> pd.DataFrame:
    starts = [*(lists["rank"] == 1).to_numpy().nonzero()[0], len(lists)]
    spans = {asker: slice(*starts[n : n + 2]) for n, asker in enumerate(answered)}
    rows = [spans.get(asker, slice(0)) for asker in asked]
    columns: dict[str, list] = {
        f"{name}s": lists[name].tolist() if name in lists else [] for name in ("item", "score", "reason")
    }
    return pd.DataFrame({name: [values[row] for row in rows] for name, values in columns.items()})


def write_pyfunc(kind: str, model_file: Path, folder: Path, logged_id: str, run: str | None) -> None:
    """Write the MLflow model that wraps `model_file` to `folder`."""
    parameters = ParamSchema(_PARAMETERS)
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
