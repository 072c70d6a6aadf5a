"""Project folders, and commands run in them within this process, which saves ten seconds of imports each."""

import json
import logging
import os
import shutil
from contextlib import chdir
from logging.handlers import BufferingHandler
from types import SimpleNamespace
from unittest.mock import patch

import pandas as pd
import yaml
from click.testing import CliRunner

from nextpick.cli import cli
from nextpick.core.environment import choose_kedro_logging
from nextpick.core.model_file import ModelFile
from nextpick.ratings.data.simulator import simulated_ratings
from nextpick.serving.mlflow_store import Store
from tests.commands import ROOT, command

# Kedro's log handler must not be bound to the stream of whichever command comes first.
choose_kedro_logging()
import kedro.framework.project  # noqa: E402, F401

QUICK = "piagnn.dimensions=16,piagnn.batch_size=256,epochs=3"
CLICKS = f"clicks=clicks.csv,items=items.csv,{QUICK}"
RATINGS = "ratings=ratings.csv,items=films.csv"
COUNTING = "model=sequential-rules"  # for tests in which the network plays no part
MARKUP = "<script>alert(1)</script>"
PIAGNN_FOLDER, LARC_FOLDER = "data/06_models/piagnn", "data/06_models/larc"


def first_run(folder, clicks, items):
    """The export's newest item, 007, appears only in the test period."""
    for name in ("pyproject.toml", ".telemetry"):
        shutil.copy(ROOT / name, folder)
    shutil.copytree(ROOT / "conf", folder / "conf", ignore=shutil.ignore_patterns("local"))
    (folder / "src").mkdir()
    newest = {
        "session": [f"n{n // 2}" for n in range(40)],
        "item": ["P0004", "007"] * 20,
        "time": clicks["time"].max(),
    }
    pd.concat([clicks, pd.DataFrame(newest)]).to_csv(folder / "clicks.csv", index=False)
    items = items.assign(title=MARKUP + items["title"], categories=items["categories"].str[0])
    items.to_csv(folder / "items.csv", index=False)
    for table, name in zip(simulated_ratings(200, 240, 45), ("ratings.csv", "films.csv"), strict=True):
        table.to_csv(folder / name, index=False)
    done = command("kedro", "run", "--pipeline=piagnn", "--params", CLICKS, cwd=folder)
    (folder / "stdout").write_text(done.stdout)
    assert "Warning" not in done.stderr
    run(folder, RATINGS)
    return folder


def nextpick_in(folder, *words, code=0, **variables):
    logged, logger = BufferingHandler(10**6), logging.getLogger("nextpick")
    logger.addHandler(logged)
    try:
        with chdir(folder), patch.dict(os.environ, variables):
            result = CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)
    finally:
        logger.removeHandler(logged)
    stderr = "".join(f"{record.getMessage()}\n" for record in logged.buffer) + result.stderr
    assert result.exit_code == code, result.stdout + stderr
    return SimpleNamespace(stdout=result.stdout, stderr=stderr, error=result.stderr)


def run(folder, params, *options, **expected):
    return nextpick_in(folder, "run", "--params", params, *options, **expected)


def refusal(folder, params, *options, **variables):
    """The message of a run that fails, which must be one line."""
    error = run(folder, params, *options, code=1, **variables).error
    assert error.count("\n") == 1, error
    return error


def configure(folder, name, content):
    path = folder / "conf" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(content))


def metrics(out, pipeline="piagnn"):
    values = json.loads((out / "08_reporting" / pipeline / "metrics.json").read_text())
    return {name: value for name, value in values.items() if not name.endswith("seconds")}


def model_id(folder):
    return ModelFile.read(folder).identity.model_id


def contents(folder):
    """Every file of the numbered layers, less the checkpoints."""
    files = (path for path in folder.glob("0*/**/*") if path.is_file() and "checkpoint" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def holds(folder, secret):
    """The files that hold the text."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path for path in files if secret.encode() in path.read_bytes()]


def client(folder):
    return Store(folder).client


def runs(folder, experiment="piagnn"):
    store = client(folder)
    return store.search_runs(
        [store.get_experiment_by_name(experiment).experiment_id], order_by=["start_time"]
    )


def champion(folder, name="piagnn"):
    """The id of the model that both `latest` and the alias name."""
    store = client(folder)
    version = store.get_model_version_by_alias(name, "champion")
    assert version.version == max(one.version for one in store.search_model_versions(f"name = '{name}'"))
    return version.tags["model_id"]
