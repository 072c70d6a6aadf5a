"""`python -m nextpick.serving.precompile` compiles the kernels, so that a new install starts serving at once.

It fits two small models on simulated data, and makes each of the service's calls on them.
"""

from tempfile import TemporaryDirectory

from nextpick.ratings.data.simulator import simulated_ratings
from nextpick.ratings.model import LARC
from nextpick.serving.service import Service
from nextpick.sessions.data.simulator import simulate_items, simulate_shop
from nextpick.sessions.model import PIAGNN


def precompile() -> None:
    models = (
        PIAGNN(epochs=2).fit(simulate_shop(sessions=4_000, items=240)[0], simulate_items(240)),
        LARC().fit(*simulated_ratings(n_users=200, n_items=240, per_user=45)),
    )
    for model in models:
        with TemporaryDirectory() as folder:
            model.save(folder)
            Service(folder, f"{folder}/journal.sqlite").close()


if __name__ == "__main__":
    precompile()
