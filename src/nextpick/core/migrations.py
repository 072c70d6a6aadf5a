"""Bringing a stored model of an earlier format to the current one, a version at a time.

A step spells out every value that it adds. It never reads a default from the settings, as those change.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from nextpick.core.migrations_larc import larc_from_1, larc_from_2
from nextpick.core.migrations_piagnn import piagnn_from_1, piagnn_from_2

Manifest = dict[str, Any]
Arrays = dict[str, np.ndarray]


def _from_1(manifest: Manifest, arrays: Arrays, checksum: str) -> None:
    details, until, simulated = manifest["details"], None, False
    if manifest["kind"] == "piagnn":
        until, simulated = piagnn_from_1(details, arrays)
    elif manifest["kind"] == "larc":
        simulated = larc_from_1(details, arrays)
    manifest["identity"] = {"model_id": checksum[:12], "trained_until": until, "simulated": simulated}


def _from_2(manifest: Manifest, arrays: Arrays, checksum: str) -> None:
    details = manifest["details"]
    if manifest["kind"] in ("piagnn", "larc"):
        details["forgotten"] = {}
    if manifest["kind"] == "larc":
        larc_from_2(details, arrays, manifest["identity"]["trained_until"])
    if manifest["kind"] == "piagnn":
        piagnn_from_2(details, arrays)


_STEPS: list[Callable[[Manifest, Arrays, str], None]] = [_from_1, _from_2]
FORMAT_VERSION = len(_STEPS) + 1


def migrate(manifest: Manifest, arrays: Arrays, checksum: str) -> None:
    """Change both in place. `checksum` is that of the file as stored."""
    for step in _STEPS[manifest["format_version"] - 1 :]:
        step(manifest, arrays, checksum)
