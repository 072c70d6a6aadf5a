"""Each way of using a model, on a small and a large log: `python -m benchmarks.interfaces CLICKS`."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow
import pandas as pd

from benchmarks.measure import nextpick, run_pipeline, seconds
from nextpick import load
from nextpick.formats.clicks import read_clicks

MODEL = "data/06_models/piagnn"


def measure(params: str, folder: Path) -> dict[str, float]:
    """Seconds for each interface."""
    taken = {"pipeline, epochs=1": run_pipeline("piagnn", f"{params},epochs=1", folder)[1].seconds}
    clicks = pd.read_parquet(folder / "data/03_primary/piagnn/test.parquet")[["session", "item"]]
    clicks.to_csv(folder / "sessions.csv", index=False)
    sessions = clicks.astype(str).groupby("session")["item"].agg(list).rename("session").to_frame()
    model = load(folder / MODEL)
    session, item = sessions["session"].iloc[0], model.items.ids[0]
    commands = {
        "nextpick --help": ["--help"],
        "the report alone": [
            "run",
            "--pipeline=piagnn",
            "--namespaces=piagnn_reporting",
            "--params",
            f"{params},epochs=1",
        ],
        "nextpick recommend, one session": ["recommend", MODEL, *session],
        "nextpick recommend, a file": ["recommend", MODEL, "-i", "sessions.csv", "-o", "lists.csv"],
    }
    taken |= {label: nextpick(*words, cwd=folder).seconds for label, words in commands.items()}
    mlflow.set_tracking_uri(f"sqlite:///{folder}/mlflow.db")
    logged = mlflow.pyfunc.load_model("models:/piagnn/latest")
    calls = {
        "read the file of sessions": (lambda _: read_clicks(folder / "sessions.csv"), 3),
        "load": (lambda _: load(folder / MODEL), 3),
        "explain": (lambda _: model.explain(session, item), 100),
        "similar_items": (lambda _: model.similar_items(item), 100),
        "Python, the file's sessions": (lambda _: model.recommend(sessions["session"]), 1),
        "MLflow model, the file's sessions": (lambda _: logged.predict(sessions), 1),
        "MLflow model, one session": (lambda _: logged.predict(sessions[:1]), 100),
    }
    return (
        taken
        | {label: seconds(*timing) for label, timing in calls.items()}
        | {"(sessions in the file)": len(sessions)}
    )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        inputs = {"demo": "seed=0", "yours": f"clicks={Path(sys.argv[1]).resolve()}"}
        print(
            pd.DataFrame({name: measure(params, Path(scratch)) for name, params in inputs.items()})
            .round(4)
            .to_string()
        )
