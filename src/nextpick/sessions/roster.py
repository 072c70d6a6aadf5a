"""Every next-click model that `model=` and `models=` can name."""

from importlib import import_module
from typing import Any, NamedTuple

PIA_GNN = "PIA-GNN"


class Entry(NamedTuple):
    """A network is trained by gradient descent. A rule only counts."""

    family: str  # piagnn, network or rule
    class_path: str  # its class, within this package: named and not imported, as most commands need no torch
    settings: dict[str, Any]
    takes: frozenset[str] | None = None  # the settings that it reads, or None for all but `rule`

    def load(self) -> Any:
        module, _, name = self.class_path.rpartition(".")
        return getattr(import_module(f"nextpick.sessions.{module}"), name)


# What sets PIA-GNN's default recipe apart, taken away.
_PLAIN = {
    "personalised": False,
    "history": 0,
    "interest": False,
    "cosine_scale": None,
    "categories": False,
    "titles": False,
    "event_kinds": False,
    "second_stage": False,
}
_OF_EVERY_MODEL = frozenset(["model", "remembered_clicks", "never_show", "device", "bfloat16", "epochs"])
_OF_NETWORKS = _OF_EVERY_MODEL | {
    *("dimensions", "window", "cosine_scale", "categories", "titles", "text_encoder", "second_stage"),
    *("personalised", "home_page", "loss", "batch_size", "negatives", "learning_rate", "embedding_rate"),
    *("schedule", "l2", "dropout", "candidate_dropout", "user_dropout", "recency", "update_epochs"),
}
_FACTORISED = {"loss": "bpr", "personalised": True, "dropout": 0.0, "candidate_dropout": 0.0}


def _piagnn(**settings: Any) -> Entry:
    return Entry("piagnn", "network.piagnn.Network", settings)


def _network(class_path: str, *own: str, **settings: Any) -> Entry:
    return Entry("network", f"baselines.{class_path}", _PLAIN | settings, _OF_NETWORKS | frozenset(own))


def _rule(class_path: str) -> Entry:
    return Entry("rule", f"baselines.{class_path}", _PLAIN, _OF_EVERY_MODEL | {"rule"})


ROSTER = {
    PIA_GNN: _piagnn(),
    "POP": _rule("popularity.Popularity"),
    "S-POP": _rule("popularity.SessionPopularity"),
    "Item-KNN": _rule("item_knn.ItemKNN"),
    "Sequential rules": _rule("sequential_rules.SequentialRules"),
    "VSTAN": _rule("vstan.VSTAN"),
    "BPR-MF": _network("bpr_mf.BPRMF", **_FACTORISED),
    "FPMC": _network("fpmc.FPMC", dimensions=192, **_FACTORISED),
    "GRU4Rec": _network("gru4rec.GRU4Rec"),
    "NARM": _network("narm.NARM"),
    "STAMP": _network("stamp.STAMP"),
    "SR-GNN": _network("srgnn.SRGNN", "graph_steps"),
    "PIA-GNN(-U)": _piagnn(personalised=False),
    "PIA-GNN(-I)": _piagnn(interest=False),
    "PIA-GNN(-I-U-A)": _piagnn(interest=False, personalised=False, attention_layers=0),
}
