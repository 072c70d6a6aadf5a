from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

from nextpick.serving.app import create_app
from nextpick.serving.service import Service


@pytest.fixture
def serve(tmp_path):
    """Starts a service in this process and gives its client. All of a test's services share one journal."""
    with ExitStack() as running:

        def start(model, token=None, journal=tmp_path / "journal.sqlite", log=None, **options):
            app = create_app(Service(model, journal, **options), token, log)
            return running.enter_context(TestClient(app, base_url="http://127.0.0.1"))

        yield start
