"""Where the configuration is, in a checkout and in an installed package alike."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
# A wheel carries the configuration inside the package. An editable install finds it in the checkout.
SHIPPED_CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parents[1] / "conf"


def opt_out_of_telemetry() -> None:
    """Kedro, Kedro-Viz and MLflow all honour this variable, and all report usage without it."""
    os.environ.setdefault("DO_NOT_TRACK", "1")


@contextmanager
def starting_up() -> Iterator[None]:
    """For a command's imports and model, which last until it ends. Searching them for garbage is wasted."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def project_folder() -> Path:
    """The Kedro project that the working folder is in, or else the working folder. Kedro takes the same."""
    here = Path.cwd()
    markers = (folder / "pyproject.toml" for folder in (here, *here.parents))
    found = (marker for marker in markers if marker.is_file() and b"[tool.kedro]" in marker.read_bytes())
    return next(found, here / "pyproject.toml").parent


def shown(path: Path) -> str:
    """`path` as the user would type it here."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def choose_kedro_logging() -> None:
    """To be called before Kedro is imported, which otherwise logs every load and save to standard output."""
    own = project_folder() / "conf" / "logging.yml"
    os.environ.setdefault("KEDRO_LOGGING_CONFIG", str(own if own.exists() else SHIPPED_CONF / "logging.yml"))
