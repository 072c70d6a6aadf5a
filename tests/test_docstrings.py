"""Every public call has a docstring with its arguments and an example, and every example runs."""

import copy
import doctest
import inspect
import re

import pandas as pd
import pytest

import nextpick
from nextpick.ratings.data.simulator import simulated_ratings
from tests import parameter_tables

_INTERNAL = {"of", "from_file", "to_file", "columns_of", "fit_cleaned"}
PUBLIC = {
    **{name: getattr(nextpick, name) for name in nextpick.__all__ if name != "NextpickError"},
    **{
        f"{family.__name__}.{name}": method
        for family in (nextpick.PIAGNN, nextpick.LARC)
        for name, method in vars(family).items()
        if inspect.isfunction(method) and not name.startswith("_") and name not in _INTERNAL
    },
}


@pytest.fixture(scope="module")
def names(store, shop):
    ratings, films = simulated_ratings()
    fitted = {"model": store[0], "larc": nextpick.LARC().fit(ratings, films)}
    return fitted, {"clicks": shop[0], "items": shop[1], "ratings": ratings, "films": films}


@pytest.mark.parametrize("name", [name for name, value in PUBLIC.items() if callable(value)])
def test_a_public_call_is_described_and_its_example_runs(name, names, tmp_path, monkeypatch):
    text, (fitted, tables) = inspect.getdoc(PUBLIC[name]) or "", names
    signature = inspect.signature(PUBLIC[name])
    described = set(", ".join(re.findall(r"^ {4}\**([\w, ]+):", text, re.MULTILINE)).split(", "))
    assert signature.parameters.keys() - {"self"} <= described
    monkeypatch.chdir(tmp_path)
    copies = {key: type(model).from_file(copy.deepcopy(model.to_file())) for key, model in fitted.items()}
    scope = {"nextpick": nextpick, "pd": pd, **tables, **copies}
    example = doctest.DocTestParser().get_doctest(text, scope, name, None, 0)
    assert example.examples
    assert doctest.DocTestRunner().run(example).failed == 0


def test_the_parameter_tables_are_those_of_the_settings():
    assert parameter_tables.PAGE.read_text() == parameter_tables.page()
