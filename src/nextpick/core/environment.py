"""Where the configuration is, in a checkout and in an installed package alike."""

import os
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
# A wheel carries the configuration inside the package. An editable install finds it in the checkout.
SHIPPED_CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parents[1] / "conf"


def opt_out_of_telemetry() -> None:
    """Kedro, Kedro-Viz and MLflow all honour this variable, and all report usage without it."""
    os.environ.setdefault("DO_NOT_TRACK", "1")
