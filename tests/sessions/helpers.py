import numpy as np
import pandas as pd
import torch

from nextpick.core.provenance import Provenance
from nextpick.formats.clicks import read_clicks
from nextpick.sessions.data.cleaning import form_sessions
from nextpick.sessions.data.log import SessionLog, make_pairs
from nextpick.sessions.data.prefixes import NONE, Prefixes
from nextpick.sessions.data.splitting import drop_rare_items, split_by_time
from nextpick.sessions.network.graphs import build_graphs
from nextpick.sessions.network.trainable import graphs_on
from nextpick.sessions.settings import SessionRules

SOURCE = Provenance(source="test", format="test", fingerprint="", rows=0)
EVERY_ITEM = np.ones(100_000, bool)


def prefixes_of(sessions, earlier=None, kinds=None):
    offsets = np.cumsum([0, *map(len, sessions)])
    items = np.array([item for session in sessions for item in session], np.int32)
    earlier = np.full(len(sessions), NONE) if earlier is None else np.array(earlier)
    kinds = np.zeros(len(items), np.int8) if kinds is None else np.concatenate(kinds).astype(np.int8)
    return Prefixes(
        items, offsets[:-1], offsets[1:], np.full(len(sessions), -1, np.int32), earlier, kinds, items
    )


def log_of(sessions, users=None, kinds=None, days=None):
    """`days` are those of the sessions."""
    packed, sizes = prefixes_of(sessions, kinds=kinds), list(map(len, sessions))
    times = np.repeat(np.array(days or [0] * len(sessions), np.int64) * 86_400_000_000, sizes)
    users = np.array(users or [-1] * len(sessions), np.int32)
    quantities = np.full(len(times), np.nan, np.float32)
    return SessionLog(
        packed.items,
        packed.kinds,
        times,
        quantities,
        np.append(0, packed.stop),
        users,
        np.zeros(len(users), np.uint64),
    )


def graphs_of(sessions, window=20, multiple=1):
    """With tensors, as in training."""
    graphs = build_graphs(prefixes_of(sessions), SessionLog.empty(), EVERY_ITEM, window, 0, multiple)
    return graphs_on(torch.device("cpu"), graphs)


def random_weights(module, std=0.3):
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.normal_(0, std)
    return module.eval()


def sessions_of(source, protocol="default", **rules):
    source = pd.DataFrame(source) if isinstance(source, dict) else source
    return form_sessions(*read_clicks(source), SessionRules(**rules), protocol)


def periods_of(source, protocol="default", **rules):
    """Each period's clicks and pairs, then the provenance."""
    split = split_by_time(*sessions_of(source, protocol, **rules), SessionRules(**rules), protocol)
    *periods, provenance = drop_rare_items(*split, SessionRules(**rules), protocol)
    return *((clicks, make_pairs(clicks)) for clicks in periods), provenance


def as_lists(sessions):
    return [list(items) for _, items in sessions.groupby("session")["item"]]
