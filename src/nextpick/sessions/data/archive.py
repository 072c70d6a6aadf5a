"""What a model keeps of sessions that are older than `remembered_clicks`."""

import numpy as np
import pandas as pd

from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.log import SessionLog

_WHOLE_EVENTS = 500


def trimmed(archive: SessionLog, log: SessionLog, remembered: int) -> tuple[SessionLog, SessionLog]:
    """The archive, and the latest whole sessions that hold at most `remembered` events.

    Known users' older sessions move to the archive. It holds each user's latest 500 such events, and
    before those, their last event of each kind on each item.
    """
    cut = int(np.searchsorted(log.starts, len(log.items) - remembered))
    if cut == 0:
        return archive, log
    archive = archive.then(log.take(np.flatnonzero(log.users[:cut] != UNKNOWN)))
    events = pd.DataFrame(
        {"user": archive.users[archive.session_of_click], "item": archive.items, "kind": archive.kinds}
    )
    kept = (events.groupby("user").cumcount(ascending=False) < _WHOLE_EVENTS) | ~events.duplicated(
        keep="last"
    )
    return archive.only(kept.to_numpy()).in_time_order(), log.take(np.arange(cut, len(log)))
