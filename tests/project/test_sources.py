"""Input from a database, an S3 server on loopback, and a node of the user's own."""

import json
import sqlite3
from contextlib import chdir, closing

import pandas as pd
import pytest
import sqlalchemy

import nextpick
from tests.commands import free_port
from tests.postgres import SECRET
from tests.projects import COUNTING, PIAGNN_FOLDER, configure, holds, metrics, nextpick_in, refusal, run

READING = "--pipeline=piagnn", "--to-outputs=raw_clicks"


def rows_read(project, out="new"):
    return json.loads((project / out / "01_raw/piagnn/provenance.json").read_text())["rows"]


@pytest.fixture
def clicks(released):
    return pd.read_csv(released / "clicks.csv", dtype=str, parse_dates=["time"])


def test_postgresql_gives_the_model_that_the_file_gives(project, clicks, postgres):
    clicks.to_sql("events", sqlalchemy.create_engine(postgres, poolclass=sqlalchemy.NullPool), index=False)
    entry = {"type": "pandas.SQLQueryDataset", "sql": "SELECT * FROM events", "credentials": "shop"}
    configure(project, "local/catalog.yml", {"events": entry})
    configure(project, "local/credentials.yml", {"shop": {"con": postgres}})
    done = run(project, f"clicks=catalog:events,{COUNTING},out=new")
    run(project, f"clicks=clicks.csv,{COUNTING},out=file")
    assert metrics(project / "new") == metrics(project / "file")

    configure(project, "local/credentials.yml", {"shop": {"con": postgres.replace(SECRET, SECRET + "x")}})
    message = refusal(project, "clicks=catalog:events")
    assert "password authentication failed" in message
    (project / "conf/local/credentials.yml").unlink()
    assert "Unable to find credentials 'shop'" in refusal(project, "clicks=catalog:events")
    assert SECRET not in done.stdout + done.stderr + message
    assert not holds(project, SECRET)


def test_sqlite_tables_serve_every_command(project, clicks):
    with closing(sqlite3.connect(project / "shop.db")) as database:
        clicks.to_sql("events", database, index=False)
        for name in ("ratings", "films"):
            pd.read_csv(project / f"{name}.csv").to_sql(name, database, index=False)
    entry = {"type": "pandas.SQLTableDataset", "table_name": "{table}", "credentials": "shop"}
    configure(project, "local/catalog.yml", {"shop_{table}": entry})
    configure(project, "local/credentials.yml", {"shop": {"con": f"sqlite:///{project}/shop.db"}})

    run(project, "ratings=catalog:shop_ratings,items=catalog:shop_films,out=new")
    assert metrics(project / "new", "larc") == metrics(project / "data", "larc")
    assert (
        "catalog:shop_events"
        in nextpick_in(project, "inspect", "--params", "clicks=catalog:shop_events").stdout
    )
    with chdir(project):
        assert nextpick.inspect("catalog:shop_events")["rows"] == nextpick.inspect("clicks.csv")["rows"]
    from_table, from_file = (
        nextpick_in(project, "recommend", PIAGNN_FOLDER, "-k", 1, "-i", source).stdout
        for source in ("catalog:shop_events", "clicks.csv")
    )
    assert from_table == from_file
    assert (
        "must load a pandas DataFrame"
        in nextpick_in(project, "inspect", "--params", "clicks=catalog:piagnn_report", code=1).error
    )


def test_s3_takes_kedros_credentials_for_a_url_an_entry_and_an_output(project, clicks, monkeypatch):
    import s3fs
    from moto.server import ThreadedMotoServer

    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")  # where a slip would end up
        keys = {"key": "dummy", "secret": SECRET, "endpoint_url": endpoint}
        bucket = s3fs.S3FileSystem(**keys)
        bucket.mkdir("store")
        for number, part in enumerate((clicks[:500], clicks[500:900])):
            bucket.pipe(f"store/events/{number}.parquet", part.to_parquet())
        configure(project, "local/credentials.yml", {"s3": keys})
        entries = {
            "export": {"type": "pandas.ParquetDataset", "filepath": "s3://store/events/0.parquet"},
            "piagnn_report": {"type": "nextpick.datasets.TextDataset", "filepath": "s3://store/report.html"},
            "piagnn_model": {"type": "nextpick.datasets.ModelDataset", "filepath": "s3://store/model"},
        }
        configure(
            project,
            "local/catalog.yml",
            {name: entry | {"credentials": "s3"} for name, entry in entries.items()},
        )

        assert (
            "Report  s3://store/report.html"
            in run(project, f"clicks=s3://store/events/,{COUNTING},out=new").stdout
        )
        assert rows_read(project) == 900
        assert bucket.cat("store/model/model.npz")[:2] == b"PK"
        run(project, "clicks=catalog:export,out=entry", *READING)
        assert rows_read(project, "entry") == 500
    finally:
        server.stop()
    (project / "conf/local/credentials.yml").unlink()
    assert not holds(project, SECRET)


@pytest.mark.parametrize("pipelines", ["piagnn,mine", "piagnn"])
def test_the_node_that_makes_the_entry_runs_first(project, clicks, own_pipeline, pipelines):
    own_pipeline("""
        def create_pipeline():
            fetch = Node(lambda: pd.read_csv("clicks.csv"), None, "fetched", name="z_fetch")
            return Pipeline([fetch, Node(lambda table: table.head(900), "fetched", "export", name="z_save")])
    """)
    clicks.head(100).to_csv(project / "export.csv", index=False)  # yesterday's
    configure(
        project, "local/catalog.yml", {"export": {"type": "pandas.CSVDataset", "filepath": "export.csv"}}
    )
    run(project, "clicks=catalog:export,out=new", f"--pipelines={pipelines}", "--to-outputs=raw_clicks")
    assert rows_read(project) == 900
    run(project, "clicks=clicks.csv,out=file", *READING)  # the next session is not wired to the entry
    assert rows_read(project, "file") == len(clicks)
