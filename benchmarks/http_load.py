"""`nextpick serve` under load from wrk, with the journal on and one new event in each request for a list.

    python -m benchmarks.http_load MODEL [--workers 2] [--connections 8] [--seconds 20] [--journal URL]

MODEL is any saved model of clicks. Visitors follow its own latest sessions. wrk shares the machine with the
server, and sends each request as soon as the one before it on that connection is answered.
"""

import argparse
import json
import re
import subprocess
import tempfile
from itertools import pairwise
from pathlib import Path

import psutil

import nextpick
from benchmarks.measure import BIN

_SESSIONS, _WARM_UP_SECONDS = 20_000, 3
# Each pass over the file has sessions and events with new ids.
_SCRIPT = """
local bodies, sent = {}, 0
function init(arguments)
  for line in io.lines(arguments[1]) do bodies[#bodies + 1] = line end
  run = arguments[2]
end
function request()
  local body = bodies[sent % #bodies + 1]:gsub("@pass@", run .. math.floor(sent / #bodies))
  sent = sent + 1
  return wrk.format("POST", "/recommend", {["Content-Type"] = "application/json"}, body)
end
function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"requests": %d, "seconds": %f, "p50": %f, "p90": %f, "p99": %f, "errors": %d}',
    summary.requests, summary.duration / 1e6,
    latency:percentile(50) / 1e3, latency:percentile(90) / 1e3, latency:percentile(99) / 1e3,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
"""


def http_load(
    model: Path, workers: int = 2, connections: int = 8, seconds: int = 20, journal: str | None = None
) -> str:
    with tempfile.TemporaryDirectory(prefix="nextpick-load-") as scratch:
        folder = Path(scratch)
        (folder / "bodies").write_text("\n".join(_bodies(model)))
        (folder / "script.lua").write_text(_SCRIPT)
        options = {
            "port": 0,
            "workers": workers,
            "journal": journal or folder / "journal",
            "request-log": folder / "log",
        }
        words = [BIN / "nextpick", "serve", model, *(f"--{name}={value}" for name, value in options.items())]
        with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as server:
            try:
                address = next(
                    found[0] for line in server.stderr if (found := re.search(r"http://[\d.:]+", line))
                )
                _wrk(address, folder, connections, _WARM_UP_SECONDS, "warm")
                before = _cpu_seconds(server.pid)
                load = _wrk(address, folder, connections, seconds, "timed")
                cpu = _cpu_seconds(server.pid) - before
            finally:
                server.terminate()
    return (
        f"HTTP with {workers} workers and {connections} connections: "
        f"{load['requests'] / load['seconds']:,.0f} requests a second, median {load['p50']:.1f} ms, "
        f"p90 {load['p90']:.1f} ms, p99 {load['p99']:.1f} ms, {load['errors']} errors, "
        f"{1e3 * cpu / load['requests']:.2f} ms of the server's CPU for each"
    )


def _bodies(model: Path) -> list[str]:
    """A hundred visitors at a time take turns."""
    state, turns = nextpick.load(model).state, []
    for number, (start, stop) in enumerate(pairwise(state.log.starts[-_SESSIONS:].tolist())):
        for place, item in enumerate(state.log.items[start:stop][:50].tolist()):
            session = f"{number}-@pass@"
            event = {"item": state.catalogue.ids.ids[item], "event_id": f"{session}-{place}"}
            turns.append((number // 100, place, json.dumps({"session_id": session, "new_events": [event]})))
    return [body for *_, body in sorted(turns)]


def _wrk(address: str, folder: Path, connections: int, seconds: int, run: str) -> dict[str, float]:
    words = [
        "wrk",
        "-t1",
        f"-c{connections}",
        f"-d{seconds}s",
        "-s",
        "script.lua",
        address,
        "bodies",
        folder.name + run,
    ]
    printed = subprocess.run(words, cwd=folder, check=True, capture_output=True, text=True).stdout
    return json.loads(printed.splitlines()[-1])


def _cpu_seconds(pid: int) -> float:
    server = psutil.Process(pid)
    return sum(sum(process.cpu_times()[:2]) for process in (server, *server.children()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    for name, default in (("workers", 2), ("connections", 8), ("seconds", 20)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--journal", help="A PostgreSQL URL. By default, a temporary SQLite file.")
    print(http_load(**vars(parser.parse_args())))
