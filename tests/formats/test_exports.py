"""Small simulated files in the layouts of real tools and public data sets, each with its right reading."""

import json
from pathlib import Path

import pytest

from nextpick.core.errors import NextpickError
from nextpick.formats.inspection import describe, inspect

FOLDER = Path(__file__).parent / "exports"
CASES = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))


def name_of(case):
    return "+".join(name for name in case["given"].values() if isinstance(name, str))


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_export_is_read_rightly_or_stopped(case):
    given = {key: FOLDER / name if isinstance(name, str) else name for key, name in case["given"].items()}
    if "stop_naming" in case:
        with pytest.raises(NextpickError) as caught:
            inspect(**given)
        own_words = str(caught.value).replace(name_of(case), "")
        assert case["stop_naming"] in own_words
        return
    found = inspect(**given)
    assert json.loads(json.dumps(found)) == found
    assert found["source"] in describe(found)
    for key, right in case["right"].items():
        if key == "first":
            assert found[key].startswith(right)
        elif key == "first_item":
            assert {name: found[key][name] for name in right} == right
        else:
            assert found[key] == right
