import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest

from nextpick.core.errors import NextpickError
from nextpick.formats.clicks import read_clicks
from nextpick.formats.fetch import DATA_SETS, DataSet, fetch
from nextpick.formats.ratings import read_ratings


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


RATINGS = zipped({"set/u.data": "1\t2\t3\t900000000\n", "set/README": "Terms", "../escaped": "x"})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(self.server.body) + self.server.withheld))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def publish(monkeypatch):
    """Offer a body on a local server as the data set "sample"."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def offer(body=RATINGS, checked=RATINGS, member=None, status=200, withheld=0):
            vars(server).update(body=body, status=status, withheld=withheld, requests=0)
            url = f"http://127.0.0.1:{server.server_port}/sample.zip"
            data_set = DataSet("A sample", "larc", "none", url, hashlib.sha256(checked).hexdigest(), member)
            monkeypatch.setitem(DATA_SETS, "sample", data_set)
            return server

        yield offer
        server.shutdown()


def test_fetched_set_is_readable_and_stays_in_its_folder(publish, tmp_path):
    publish()
    folder = fetch("sample", tmp_path)
    assert read_ratings(folder)[0]["rating"].tolist() == [3]
    assert list(tmp_path.iterdir()) == [folder]


def test_only_an_incomplete_set_is_downloaded_again(publish, tmp_path):
    server = publish()
    assert fetch("sample", tmp_path) == fetch("sample", tmp_path)
    assert server.requests == 1
    (tmp_path / "sample/u.data").unlink()
    assert (fetch("sample", tmp_path) / "u.data").is_file()


def test_only_the_checked_member_is_kept(publish, tmp_path):
    book = io.BytesIO()
    pd.DataFrame({"InvoiceNo": [1, "C2"], "StockCode": [10, "10A"]}).to_excel(book, index=False)
    publish(zipped({"A Shop.xlsx": book.getvalue(), "extra.csv": "x"}), book.getvalue(), "A Shop.xlsx")
    assert read_clicks(fetch("sample", tmp_path))[0]["item"].tolist() == ["10", "10A"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"checked": b"other"}, "does not have the checksum"),
        ({"member": "u.data"}, "does not have the checksum"),
        ({"member": "gone.csv"}, "no longer holds gone.csv"),
        ({"member": "u.data", "body": b"<html>"}, "not a zip file"),
        ({"status": 404}, "Not Found"),
        ({"withheld": 10}, "IncompleteRead"),
    ],
)
def test_failed_download_saves_nothing(publish, tmp_path, fault, message):
    publish(**fault)
    with pytest.raises(NextpickError, match=message):
        fetch("sample", tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "message"), [("Yoochoose", "yoochoose-clicks.dat from https"), ("x", "ml-100k")]
)
def test_sets_that_cannot_be_fetched(tmp_path, name, message):
    with pytest.raises(NextpickError, match=message):
        fetch(name, tmp_path)
