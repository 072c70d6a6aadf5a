"""A PostgreSQL of the tests' own, on loopback."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from tests.commands import free_port

SECRET = "hunter2secret"


@contextmanager
def private_cluster():
    """Yields its address."""
    binaries = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if not binaries:
        pytest.skip("PostgreSQL is not installed")
    port, user = free_port(), "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:  # only their owner may enter pytest's own folders
        Path(folder, "password").write_text(SECRET)
        if user:
            shutil.chown(folder, user)

        def call(program, *words):
            subprocess.run([binaries / program, "-D", "data", *words], cwd=folder, user=user, check=True)

        call("initdb", "-U", "shop", "--pwfile=password", "--auth=scram-sha-256", "--no-sync", "-E", "UTF8")
        call("pg_ctl", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F", "start")
        try:
            yield f"postgresql+psycopg://shop:{SECRET}@127.0.0.1:{port}/postgres"
        finally:
            call("pg_ctl", "-m", "immediate", "stop")


def new_database(cluster):
    """The address of an empty database in the cluster."""
    cluster, name = cluster.replace("+psycopg", ""), f"d{uuid.uuid4().hex}"
    with psycopg.connect(cluster, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{cluster.rpartition('/')[0]}/{name}"
