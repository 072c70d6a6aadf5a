"""Which pipelines a command means, and whether its parameters suit them."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any

from kedro.pipeline import Pipeline

from nextpick.core.dotlist import SOURCES
from nextpick.core.errors import NextpickError
from nextpick.core.naming import chosen_names, known_name
from nextpick.project.parameters import parameter_names
from nextpick.project.sources import entry_name
from nextpick.ratings.settings import MODELS, larc_settings
from nextpick.sessions.evaluation.comparison import NAMES
from nextpick.sessions.roster import ROSTER
from nextpick.sessions.settings import piagnn_settings

_INPUT_OF = {"piagnn": "clicks", "larc": "ratings"}
_MODEL_CHOICES = ("model", "models", "saved_model")


def checked_pipelines(
    known: Mapping[str, Pipeline],
    named: list[str],
    parameters: Mapping[str, Any],
    typed: Mapping[str, Any],
    parts: Collection[str] = (),
) -> list[str]:
    """`typed` are the parameters on the command line. One in a file may be meant for another pipeline.

    `parts` are the nodes and datasets that the command names.
    """
    choices = [name for name in known if name != "__default__"]
    for name in set(named) - set(known):
        raise NextpickError(f"No pipeline is named {name!r}. Choose from: {', '.join(choices)}.")
    entries = {entry_name(parameters[key]) or "" for key in SOURCES}
    _refuse_unknown(set(parts) - entries, known)
    names = named or _holding(parts, known, _implied(parameters))
    takes = {name: parameter_names(pipeline.inputs()) for name, pipeline in known.items()}
    taken = {key for name in names for key in takes[name]}
    given, wanted = {key for key in _INPUT_OF.values() if typed.get(key)}, taken & set(_INPUT_OF.values())
    if given and wanted and not given & wanted:
        raise NextpickError(f"{names[0]} reads {min(wanted)}=PATH, not {min(given)}=PATH.")
    for key in _MODEL_CHOICES:
        if typed.get(key) and key not in taken and not any("parameters" in known[n].inputs() for n in names):
            readers = " or ".join(name for name in choices if key in takes[name])
            hint = "".join(f" This run takes {own}=." for own in _MODEL_CHOICES if own in taken)
            raise NextpickError(f"{key}= is for --pipeline={readers}.{hint}")
    for key in ("backtest", "shown_lists"):
        if typed.get(key) and key not in taken and not any("parameters" in known[n].inputs() for n in names):
            raise NextpickError(f"{key} is for --pipeline=piagnn_backtest.")
    for tag in {tag for name in names for node in known[name].nodes for tag in node.tags} & set(known):
        if tag.startswith(tuple(_INPUT_OF)):
            _check_models(tag, takes[tag], parameters)
    return names


def _implied(parameters: Mapping[str, Any]) -> list[str]:
    """Given one kind of input or model, a bare run must not train the other kind on simulated data."""
    if families := [family for family, key in _INPUT_OF.items() if parameters[key]]:
        return families
    if parameters["model"]:
        return ["piagnn" if known_name(parameters["model"], [*ROSTER, *MODELS]) in ROSTER else "larc"]
    return ["__default__"]


def _holding(parts: Collection[str], known: Mapping[str, Pipeline], implied: list[str]) -> list[str]:
    """The commands that Kedro-Viz offers name a node or a dataset, and no pipeline."""
    holders = [name for name, pipeline in known.items() if _parts_of(pipeline) & set(parts)]
    if set(holders) & set(implied):
        return implied
    return [name for name in holders if name != "__default__"][:1] or implied


def _refuse_unknown(parts: set[str], known: Mapping[str, Pipeline]) -> None:
    existing = {part for pipeline in known.values() for part in _parts_of(pipeline)}
    for part in parts - existing:
        hint = "".join(f" Did you mean {close}?" for close in get_close_matches(part, existing, n=1))
        raise NextpickError(f"No node or dataset is named {part!r}.{hint}")


def _parts_of(pipeline: Pipeline) -> set[str]:
    datasets = pipeline.datasets()
    return {node.name for node in pipeline.nodes} | datasets | {name.partition("@")[0] for name in datasets}


def _check_models(pipeline: str, takes: set[str], parameters: Mapping[str, Any]) -> None:
    """Both families' settings must be sound, but `recipe` and `model` need suit only the pipeline's own."""
    own = parameters["recipe"], parameters["model"] if "model" in takes else None
    recipe, model = ("default", None) if pipeline.startswith("larc") else own
    piagnn_settings(recipe, parameters["piagnn"], model)
    recipe, model = ("default", None) if pipeline.startswith("piagnn") else own
    larc_settings(recipe, parameters["larc"] | ({"model": model} if model else {}))
    if "models" in takes:
        chosen_names(parameters["models"], MODELS if pipeline.startswith("larc") else NAMES, usual=[])
