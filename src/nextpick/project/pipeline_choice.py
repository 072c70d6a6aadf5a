"""Which pipelines a command means, and whether its parameters suit them."""

from collections.abc import Mapping
from typing import Any

from nextpick.core.errors import NextpickError
from nextpick.core.naming import chosen_names, known_name
from nextpick.pipeline_registry import register_pipelines
from nextpick.ratings.settings import MODELS, larc_settings
from nextpick.sessions.evaluation.comparison import NAMES
from nextpick.sessions.roster import ROSTER
from nextpick.sessions.settings import piagnn_settings

_INPUT_OF = {"piagnn": "clicks", "larc": "ratings"}
_READERS_OF = {
    "model": ("piagnn", "larc", "piagnn_tune"),
    "models": ("piagnn_comparison", "larc_comparison"),
    "saved_model": ("piagnn_update",),
}


def checked_pipelines(named: list[str], parameters: Mapping[str, Any], typed: Mapping[str, Any]) -> list[str]:
    """`typed` are the parameters on the command line. One in a file may be meant for another pipeline."""
    names, known = named or _implied(parameters), register_pipelines()
    for name in set(names) - set(known):
        raise NextpickError(f"No pipeline is named {name!r}. Choose from: {', '.join(list(known)[1:])}.")
    given = {key for key in _INPUT_OF.values() if typed.get(key)}
    wanted = {key for family, key in _INPUT_OF.items() if any(name.startswith(family) for name in names)}
    if given and wanted and not given & wanted:
        raise NextpickError(f"{names[0]} reads {min(wanted)}=PATH, not {min(given)}=PATH.")
    for key, readers in _READERS_OF.items():
        if typed.get(key) and not set(names) & set(readers):
            hint = "".join(
                f" {names[0]} takes {own}=." for own, its in _READERS_OF.items() if names[0] in its
            )
            raise NextpickError(f"{key}= is for --pipeline={' or '.join(readers)}.{hint}")
    for name in names:
        _check_models(name, parameters)
    return names


def _implied(parameters: Mapping[str, Any]) -> list[str]:
    """Given one kind of input or model, a bare run must not replace the other kind's model with a demo."""
    if families := [family for family, key in _INPUT_OF.items() if parameters[key]]:
        return families
    if parameters["model"]:
        return ["piagnn" if known_name(parameters["model"], [*ROSTER, *MODELS]) in ROSTER else "larc"]
    return ["__default__"]


def _check_models(pipeline: str, parameters: Mapping[str, Any]) -> None:
    """Both families' settings must be sound, but `recipe` and `model` need suit only the pipeline's own."""
    own = parameters["recipe"], parameters["model"] if pipeline in _READERS_OF["model"] else None
    recipe, model = ("default", None) if pipeline.startswith("larc") else own
    piagnn_settings(recipe, parameters["piagnn"], model)
    recipe, model = ("default", None) if pipeline.startswith("piagnn") else own
    larc_settings(recipe, parameters["larc"] | ({"model": model} if model else {}))
    if pipeline in _READERS_OF["models"]:
        chosen_names(parameters["models"], MODELS if pipeline.startswith("larc") else NAMES, usual=[])
