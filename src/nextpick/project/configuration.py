"""The configuration: nextpick's own, then the user's `conf/base`, then their environment, then `--params`."""

from pathlib import Path
from typing import Any, cast

import yaml
from kedro.config import MissingConfigException, OmegaConfigLoader
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from nextpick.core.dotlist import PATHS
from nextpick.core.environment import SHIPPED_CONF
from nextpick.core.errors import NextpickError
from nextpick.serving.loading import is_mlflow_address


class ConfigLoader(OmegaConfigLoader):
    """The user's folder or archive may hold any part of the configuration, or be absent."""

    def __init__(self, conf_source: str | Path, **options: Any) -> None:
        usual: dict[str, Any] = {
            "base_env": "base",
            "default_run_env": "local",
            "merge_strategy": {"parameters": "soft"},
        }
        super().__init__(conf_source, **usual | options)

    def __getitem__(self, key: str) -> dict[str, Any]:
        if key in self or key not in ("catalog", "parameters"):
            return self._own(key)
        if Path(self.conf_source).resolve() == SHIPPED_CONF.resolve():
            return self._own(key)
        shipped = OmegaConfigLoader(SHIPPED_CONF, "base", self.runtime_params, base_env="base")[key]
        self._register_globals_resolver()  # resolvers are global, and the other loader took this one
        if key == "catalog":
            return shipped | self._own(key)
        return cast(dict[str, Any], OmegaConf.to_container(OmegaConf.merge(shipped, self._own(key))))

    def anchor(self, project: Path) -> None:
        """A path in a file starts at the project, as in the catalog. A typed one starts where it is typed."""
        parameters, anchored = self["parameters"], {}
        for name in PATHS:
            start = Path.cwd() if name in self.runtime_params else project
            if is_local_path(parameters[name]) and (name == "out" or start != Path.cwd()):
                anchored[name] = str(start / Path(parameters[name]).expanduser())
        self.runtime_params, self._runtime_params_oc = self.runtime_params | anchored, None

    def interpolated_parameters(self) -> set[str]:
        """The names that the catalog takes from `--params`."""
        self["catalog"]
        return {name.partition(".")[0] for name in self._runtime_params_hits}

    def _own(self, key: str) -> dict[str, Any]:
        try:
            return super().__getitem__(key)
        except MissingConfigException:
            if key in ("catalog", "parameters", "credentials"):
                return {}
            raise
        except NextpickError:
            raise
        except (yaml.YAMLError, OmegaConfBaseException, ValueError) as error:
            raise NextpickError(
                f"Cannot read the {key} in {self.conf_source}: {str(error).splitlines()[0]}"
            ) from None

    def _read_dir_configs(self, conf_path: str, *arguments: Any, **options: Any) -> Any:
        try:
            return super()._read_dir_configs(conf_path, *arguments, **options)
        except MissingConfigException:
            if Path(conf_path).name not in ("base", "local"):
                raise NextpickError(f"{self.conf_source} has no environment {self.env!r}.") from None
            return {}


def is_local_path(value: Any) -> bool:
    return isinstance(value, str) and not (
        "://" in value or value.startswith("catalog:") or is_mlflow_address(value)
    )
