"""`--params name=value,name=value`."""

import json
from typing import Any, cast

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from nextpick.core.errors import NextpickError

SOURCES = ("clicks", "ratings", "items", "shown_lists")
PATHS = (*SOURCES, "journal", "out", "saved_model")


def parse_params(typed: str) -> dict[str, Any]:
    parts = [part.partition("=") for part in typed.split(",") if part.strip()]
    if not all(name.strip() and equals for name, equals, _ in parts):
        raise NextpickError("--params takes name=value,name=value. Join several values with +.")
    try:
        parsed = OmegaConf.from_dotlist([_as_yaml(name.strip(), value.strip()) for name, _, value in parts])
    except (yaml.YAMLError, OmegaConfBaseException) as error:
        raise NextpickError("A value in --params is not valid YAML. Put it in quotes.") from error
    values = cast(dict[str, Any], OmegaConf.to_container(parsed))
    refuse_empty_paths(values)
    return values


def refuse_empty_paths(values: dict[str, Any]) -> None:
    """`clicks=$FILE` with FILE unset must not become a run on simulated data."""
    for name in PATHS:
        if isinstance(values.get(name), str) and not values[name].strip():
            raise NextpickError(f"{name}= is empty. Give a path, or leave the parameter out.")


def _as_yaml(name: str, value: str) -> str:
    """YAML would cut a path at " #", and read the column 007 as the number 7."""
    is_text = name in PATHS or "#" in value or (name.startswith("columns.") and not value.startswith("["))
    is_meant_as_yaml = value == "null" or (value[:1] in ("'", '"') and value.endswith(value[0]))
    return f"{name}={json.dumps(value, ensure_ascii=False) if is_text and not is_meant_as_yaml else value}"
