import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

# No test may reach a developer's own MLflow store.
for variable in [name for name in os.environ if name.startswith("MLFLOW_")]:
    del os.environ[variable]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest files go first, so that neither worker is left with one at the end."""
    longest = ("test_piagnn.py", "test_install.py", "test_partial_runs.py")
    items.sort(key=lambda item: item.path.name not in longest)


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which may not be redistributed with the project."""
    folder = os.environ.get("NEXTPICK_TEST_DATA")
    if not folder:
        pytest.skip("NEXTPICK_TEST_DATA does not name the folder of real data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def shop():
    """A small simulated shop: its clicks and its item table."""
    from nextpick.sessions.data.simulator import simulate_clicks, simulate_items

    return simulate_clicks(sessions=3_000, items=360)[0], simulate_items(360)


@pytest.fixture(scope="session")
def piagnn(shop):
    """A fitted model that tests share, and so must not change."""
    from nextpick import PIAGNN

    return PIAGNN(epochs=4, dimensions=32, negatives=128).fit(*shop)


@pytest.fixture(scope="session")
def piagnn_folder(piagnn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "piagnn"
    piagnn.save(folder)
    return folder


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="session")
def larc_folder(tmp_path_factory):
    from nextpick import LARC
    from nextpick.ratings.data.simulator import simulated_ratings

    folder = tmp_path_factory.mktemp("models") / "larc"
    LARC().fit(*simulated_ratings(n_users=200, n_items=240, per_user=45)).save(folder)
    return folder


@pytest.fixture(scope="session")
def released(tmp_path_factory, shop, piagnn):
    """A checkout after one `kedro run` of both pipelines. Tests change only their own copy, `project`."""
    from tests.projects import first_run

    return first_run(tmp_path_factory.mktemp("released"), *shop)


@pytest.fixture
def project(released, tmp_path):
    return shutil.copytree(released, tmp_path / "project")


@pytest.fixture(scope="session")
def store():
    """A shared model of the simulated shop with carts and orders, and later events that it has not seen."""
    from nextpick import PIAGNN
    from nextpick.sessions.data.simulator import simulate_items, simulate_shop

    events, table = simulate_shop(sessions=4_000, items=240)[0], simulate_items(240)
    table = table.rename(columns=lambda name: name.removeprefix("attribute:"))
    is_later = events["session"].cat.codes >= 3_200
    model = PIAGNN(epochs=3, dimensions=24, batch_size=128, negatives=128).fit(events[~is_later], table)
    return model, events[is_later]


@pytest.fixture(scope="session")
def postgres():
    from tests.postgres import private_cluster

    with private_cluster() as address:
        yield address
