"""The row counts that Kedro-Viz shows beside each table. Its hook replaces them all after every run."""

import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any


class DatasetStatistics:
    def __init__(self, project: Path) -> None:
        self._path = project / ".viz" / "stats.json"
        self._before = self._read()

    def merge(self, replaced: Collection[str]) -> None:
        """Keep the counts of every table that the run left as it was."""
        if self._path.exists():
            new = {name: counts for name, counts in self._read().items() if name in replaced}
            with suppress(OSError):
                self._path.write_text(json.dumps(self._before | new))

    def _read(self) -> dict[str, Any]:
        try:
            return json.loads(self._path.read_bytes())
        except (OSError, ValueError):
            return {}
