"""URLs, against an S3 server and a web server on loopback."""

import threading
import traceback
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from nextpick.core.errors import NextpickError
from nextpick.formats.clicks import read_clicks
from nextpick.formats.inspection import inspect
from nextpick.formats.sources import Remote
from tests.formats.logs import LOG, ROWS


@pytest.fixture(scope="module")
def s3():
    """The options that reach a bucket with two days of clicks, and its file system."""
    import s3fs
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("no_proxy", "127.0.0.1")
        options = {"key": "testing", "secret": "hunter2", "endpoint_url": endpoint}
        system = s3fs.S3FileSystem(**options)
        system.mkdir("shop")
        undated = LOG.drop(columns="time")
        system.pipe("shop/events/date=2024-03-01/part.parquet", undated[:50].to_parquet())
        system.pipe("shop/events/date=2024-03-02/part.csv", undated[50:].to_csv(index=False).encode())
        system.pipe("shop/events/_SUCCESS", b"")
        system.pipe("shop/events-old/part.csv", b"session,item\n1,a\n")
        yield options, system
    server.stop()


@pytest.mark.parametrize(
    ("url", "rows"),
    [
        ("s3://shop/events/", ROWS),
        ("s3://shop/events", ROWS),
        ("s3://shop/events/*/*.parquet", 50),
        ("s3://shop/events/date=2024-03-01/part.parquet", 50),
    ],
)
def test_files_folders_and_patterns(s3, url, rows):
    found = inspect(Remote(url, s3[0]))
    assert (found["source"], found["rows"], found["first"]) == (url, rows, "2024-03-01T00:00:00")


def test_a_later_read_sees_new_files(s3):
    options, system = s3
    for count in (1, 2):
        system.pipe(f"shop/growing/{count}.csv", b"session,item\n1,a\n")
        assert inspect(Remote("s3://shop/growing/", options))["rows"] == count


def failure_of(source):
    with pytest.raises(NextpickError) as caught:
        read_clicks(source)
    return "".join(traceback.format_exception(type(caught.value), caught.value, None))


def test_failures_name_the_address_and_no_secret(s3):
    assert "s3://shop/nothing/: It does not exist" in failure_of(Remote("s3://shop/nothing/", s3[0]))
    assert "catalog:my_table" in failure_of("mysql://ann:hunter2@127.0.0.1/shop")
    for source in (
        Remote("s3://ann:hunter2@shop/events/", s3[0]),
        "mysql://ann:hunter2@127.0.0.1/shop",
        "nosuch://ann:hunter2@127.0.0.1/log.csv",
    ):
        assert "hunter2" not in failure_of(source)
    assert "hunter2" not in repr(Remote("s3://ann:hunter2@shop", s3[0]))


def test_a_signed_web_address(write, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    LOG.to_csv(tmp_path / "log.csv.gz", index=False)
    write("a,b\n1,2\n", "other.csv")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://ann:hunter2@127.0.0.1:{server.server_port}/{{}}?signature=hunter2"
        table, provenance = read_clicks(url.format("log.csv.gz"))
        failures = [failure_of(url.format(name)) for name in ("gone.csv", "other.csv")]
        server.shutdown()
    assert len(table) == ROWS
    assert "hunter2" not in provenance.model_dump_json() + "".join(failures)
