"""Running the installed commands as a user would."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[1]


def environment(**extra):
    own = {name: value for name, value in os.environ.items() if not name.startswith(("MLFLOW_", "KEDRO_"))}
    return own | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | extra


def command(*words, cwd, check=True, **variables):
    done = subprocess.run(
        list(map(str, words)), cwd=cwd, env=environment(**variables), capture_output=True, text=True
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def start(*words, cwd, **variables):
    return subprocess.Popen(
        list(map(str, words)), cwd=cwd, env=environment(**variables), start_new_session=True
    )


def kill(process):
    """kill -9, children included."""
    if process.poll() is None:
        os.killpg(process.pid, 9)
    process.wait()


def wait_until(condition, process, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process.poll() is None, "the process ended early"
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


@contextmanager
def server(*words, cwd, probe="/health", **variables):
    """A server on a free loopback port. Yields its address and its process."""
    port = free_port()
    address, process = f"http://127.0.0.1:{port}", start(*words, "--port", port, cwd=cwd, **variables)

    def answers():
        try:
            return httpx.get(address + probe, trust_env=False).is_success
        except httpx.TransportError:
            time.sleep(0.2)
            return False

    try:
        wait_until(answers, process)
        yield address, process
    finally:
        kill(process)
