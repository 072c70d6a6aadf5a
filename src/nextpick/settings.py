"""Kedro's project settings."""

import warnings
from typing import Any

from nextpick.core.environment import opt_out_of_telemetry
from nextpick.core.processes import process_rank
from nextpick.project.configuration import ConfigLoader
from nextpick.project.context import Context
from nextpick.project.hooks import RunHooks

opt_out_of_telemetry()
warnings.filterwarnings("ignore", message=".*register_new_resolver")

CONFIG_LOADER_CLASS = ConfigLoader
CONFIG_LOADER_ARGS: dict[str, Any] = {}
CONTEXT_CLASS = Context
HOOKS = (RunHooks(),)
# Kedro-Viz writes files about each run, and under torchrun only the first process may write.
DISABLE_HOOKS_FOR_PLUGINS = ("kedro-telemetry", *(["kedro-viz"] if process_rank() else []))
