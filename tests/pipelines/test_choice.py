import pytest
from omegaconf import OmegaConf

from nextpick import NextpickError
from nextpick.pipeline_registry import register_pipelines
from nextpick.project.pipeline_choice import checked_pipelines
from nextpick.ratings.evaluation import comparison as ratings
from nextpick.ratings.settings import larc_settings
from nextpick.sessions.evaluation import comparison as sessions
from nextpick.sessions.settings import piagnn_settings
from tests.commands import ROOT

USUAL = OmegaConf.to_container(OmegaConf.load(ROOT / "conf/base/parameters.yml"))


def chosen(*named, **typed):
    return checked_pipelines(register_pipelines(), list(named), USUAL | typed, typed)


def test_a_bare_run_takes_its_pipeline_from_the_input_or_the_model():
    assert [chosen(), chosen(ratings="r.csv"), chosen(model="ease")] == [["__default__"], ["larc"], ["larc"]]
    assert chosen(model="vstan", piagnn={"rule": {"neighbours": 100}}) == ["piagnn"]
    assert chosen("larc", recipe="paper", piagnn={"model": "narm"}) == ["larc"]


def test_a_command_from_kedro_viz_finds_the_pipeline_of_its_node():
    names = checked_pipelines(register_pipelines(), [], USUAL, {}, ["larc_comparison_table"])
    assert names == ["larc_comparison"]


@pytest.mark.parametrize(
    ("named", "typed", "message"),
    [
        (["piagnn"], {"model": "ease"}, "No model is named 'ease'. Choose from: PIA-GNN"),
        (["larc_comparison"], {"models": "ease+narm"}, "No model is named 'narm'. Choose from: LARC"),
        (["piagnn_comparison"], {"model": "narm"}, "This run takes models="),
        (
            [],
            {"models": "pop"},
            "models= is for --pipeline=larc_comparison or piagnn_comparison. This run takes model=.$",
        ),
        (["piagnn"], {"model": "narm", "piagnn": {"attention_layers": 1}}, "NARM has no attention_layers"),
        (["piagnn"], {"larc": {"level": 2}}, "did you mean 'levels'"),
        (["piagnn_update"], {"piagnn": {"epoch": 2}}, "did you mean 'epochs'"),
    ],
)
def test_parameters_that_do_not_suit_the_pipeline_are_refused(named, typed, message):
    with pytest.raises(NextpickError, match=message):
        chosen(*named, **typed)


@pytest.mark.parametrize(
    ("overrides", "changed"),
    [({}, {"PIA-GNN", "PIA-GNN(-U)", "PIA-GNN(-I)", "PIA-GNN(-I-U-A)"}), ({"model": "narm"}, {"NARM"})],
)
def test_in_a_comparison_settings_reach_only_the_model_that_they_are_for(overrides, changed):
    rows = {
        name: sessions.settings_of(name, "default", overrides | {"dimensions": 7}, None)
        for name in sessions.NAMES
    }
    assert {name for name, settings in rows.items() if settings.dimensions == 7} == changed
    assert rows["PIA-GNN (paper)"] == piagnn_settings("paper", {})


def test_the_row_of_larcs_paper_takes_the_split_and_nothing_of_the_method():
    given = ratings.settings_of("LARC (paper)", {"a": 0.1, "scorer": "collaborative", "split": "global"})
    settings = larc_settings("default", given)
    assert (settings.a, settings.scorer, settings.split) == (0.3, "means", "global")
