"""Bringing a stored model of an earlier format to the current one, a version at a time.

A step spells out every value that it adds. It never reads a default from the settings, as those change.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from nextpick.core.migrations_larc import larc_from_1

Manifest = dict[str, Any]
Arrays = dict[str, np.ndarray]


def _from_1(manifest: Manifest, arrays: Arrays, checksum: str) -> None:
    details, until, simulated = manifest["details"], None, False
    if manifest["kind"] == "piagnn":
        newest = int(arrays["log/spans"].max(initial=0))
        until = np.datetime64(newest, "us").item().isoformat() if newest else None
        simulated = not details["input_options"]  # only the simulated shop was never read
        details["settings"] = {"model": "PIA-GNN", "rule": {}, "loss": "softmax"} | details["settings"]
        rules = {"min_item_clicks": 5, "max_session_clicks": 2000, "gap_minutes": 30}
        details["input_options"] = {"columns": {}, "reading": {}, "sessions": rules} | details[
            "input_options"
        ]
    elif manifest["kind"] == "larc":
        simulated = larc_from_1(details, arrays)
    manifest["identity"] = {"model_id": checksum[:12], "trained_until": until, "simulated": simulated}


_STEPS: list[Callable[[Manifest, Arrays, str], None]] = [_from_1]
FORMAT_VERSION = len(_STEPS) + 1


def migrate(manifest: Manifest, arrays: Arrays, checksum: str) -> None:
    """Change both in place. `checksum` is that of the file as stored."""
    for step in _STEPS[manifest["format_version"] - 1 :]:
        step(manifest, arrays, checksum)
