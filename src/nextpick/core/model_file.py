"""The stored form of every model: one zip of JSON and plain arrays, so loading runs no code.

One file can be replaced atomically, and the zip's checksums reveal damage.
"""

import hashlib
import json
import logging
import zipfile
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from nextpick.core.atomic import replacing
from nextpick.core.errors import NextpickError
from nextpick.core.identity import Identity
from nextpick.core.migrations import FORMAT_VERSION, migrate

logger = logging.getLogger(__name__)

FILE_NAME = "model.npz"
_MANIFEST = "manifest.json"


@dataclass(frozen=True)
class ModelFile:
    """`kind` names the class that reads `details` (anything JSON holds) and `arrays` (numbers only)."""

    kind: str
    details: dict[str, Any]
    arrays: dict[str, np.ndarray]
    identity: Identity = field(default_factory=Identity)

    def write(self, folder: str | Path) -> None:
        manifest = {
            "format_version": FORMAT_VERSION,
            "kind": self.kind,
            "identity": asdict(self.identity),
            "details": self.details,
        }
        with (
            replacing(Path(folder).expanduser() / FILE_NAME) as scratch,
            zipfile.ZipFile(scratch, "w") as archive,
        ):
            archive.writestr(_MANIFEST, json.dumps(manifest))
            for name, array in self.arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)

    @classmethod
    def read(cls, folder: str | Path) -> Self:
        path = Path(folder).expanduser()
        path = path if path.is_file() else path / FILE_NAME
        if not path.is_file():
            raise NextpickError(f"No model in {folder}: {FILE_NAME} is missing.")
        try:
            with zipfile.ZipFile(path) as archive:
                manifest = json.loads(archive.read(_MANIFEST))
                if manifest["format_version"] > FORMAT_VERSION:
                    raise NextpickError(
                        f"{path} has format version {manifest['format_version']}, and this nextpick reads "
                        f"up to {FORMAT_VERSION}. Upgrade nextpick."
                    )
                arrays = {
                    name.removesuffix(".npy"): np.lib.format.read_array(
                        archive.open(name), allow_pickle=False
                    )
                    for name in archive.namelist()
                    if name != _MANIFEST
                }
                checksums = [(member.filename, member.CRC) for member in archive.infolist()]
            migrate(manifest, arrays, hashlib.sha256(repr(checksums).encode()).hexdigest())
            return cls(manifest["kind"], manifest["details"], arrays, Identity(**manifest["identity"]))
        except NextpickError:
            raise
        except (zipfile.BadZipFile, zlib.error, OSError, EOFError, KeyError, TypeError, ValueError) as error:
            raise NextpickError(f"{path} is damaged or is not a nextpick model ({error}).") from error

    @classmethod
    def read_resumable(cls, folder: Path, key: str) -> Self | None:
        """Work that an earlier run left in `folder`, if it is whole and its details hold this `key`."""
        if not (folder / FILE_NAME).exists():
            return None
        try:
            stored = cls.read(folder)
        except NextpickError as error:
            logger.warning("Starting afresh: %s", error)
            return None
        if stored.details.get("key") != key:
            logger.info("Starting afresh: the earlier run had other data, settings or code.")
            return None
        return stored
