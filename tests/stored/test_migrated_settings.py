"""A setting that a migration leaves out would take whatever its default is on the day."""

from pathlib import Path

import pytest

from nextpick.core.model_file import ModelFile
from nextpick.ratings.settings import LARCSettings
from nextpick.sessions.settings import PIAGNNSettings

SETTINGS = {"larc": LARCSettings, "piagnn": PIAGNNSettings}


@pytest.mark.parametrize(
    "folder",
    sorted(Path(__file__).parent.glob("format_*/*")),
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_a_migrated_file_spells_out_every_setting(folder):
    stored = ModelFile.read(folder)
    assert stored.details["settings"].keys() == SETTINGS[stored.kind].model_fields.keys()
