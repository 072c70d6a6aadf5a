"""Kedro's project settings."""

import warnings
from pathlib import Path
from typing import Any

from kedro.config import OmegaConfigLoader

from nextpick.core.environment import SHIPPED_CONF, opt_out_of_telemetry
from nextpick.project.hooks import RunHooks
from nextpick.project.parameters import Parameters

opt_out_of_telemetry()
warnings.filterwarnings("ignore", message=".*register_new_resolver")


class ConfigLoader(OmegaConfigLoader):
    """Works in a folder with no `conf/base`, checks the parameters, and gives the catalog `out`."""

    def __init__(self, conf_source: str, **options: Any) -> None:
        own = Path(conf_source)
        base = "base" if (own / "base" / "catalog_piagnn.yml").exists() else str(SHIPPED_CONF / "base")
        super().__init__(
            conf_source,
            base_env=base,
            default_run_env="local" if (own / "local").is_dir() else base,
            merge_strategy={"parameters": "soft"},
            **options,
        )
        out = Parameters.parse(self["parameters"]).out
        self.runtime_params = {**self.runtime_params, "out": str(Path(out).expanduser().absolute())}


CONFIG_LOADER_CLASS = ConfigLoader
CONFIG_LOADER_ARGS: dict[str, Any] = {}
HOOKS = (RunHooks(),)
DISABLE_HOOKS_FOR_PLUGINS = ("kedro-telemetry",)
