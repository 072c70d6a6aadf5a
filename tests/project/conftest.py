import sys
import textwrap

import pytest

import nextpick.pipelines


@pytest.fixture
def own_pipeline(tmp_path, monkeypatch):
    """Adds the pipeline `mine`, as a file of the user's in src/nextpick/pipelines would."""
    folder = tmp_path / "pipelines"
    folder.mkdir()
    monkeypatch.setattr(nextpick.pipelines, "__path__", [*nextpick.pipelines.__path__, str(folder)])

    def add(source):
        imports = "import pandas as pd\nfrom kedro.pipeline import Node, Pipeline\n"
        (folder / "mine.py").write_text(imports + textwrap.dedent(source))

    yield add
    sys.modules.pop("nextpick.pipelines.mine", None)
