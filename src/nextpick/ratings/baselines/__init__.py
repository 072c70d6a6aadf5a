"""The models that LARC is compared with. Each is imported only when it is asked for."""

from importlib import import_module

from nextpick.ratings.baselines.base import Baseline
from nextpick.ratings.roster import BASELINES


def baseline_class(name: str) -> type[Baseline]:
    module, _, attribute = BASELINES[name].partition(".")
    return getattr(import_module(f"{__name__}.{module}"), attribute)
