"""BPR-MF (Rendle et al. 2009)."""

from torch import Tensor

from nextpick.sessions.baselines.encoder import Encoder, mean_over_clicks
from nextpick.sessions.network.graphs import Graphs


class BPRMF(Encoder):
    """Matrix factorisation under the pairwise BPR loss. A session's factor is the mean of its items'.

    Assumed: that mean stands for the session in training too, and a known user's own factor is added to it.
    """

    def encode(self, graphs: Graphs, items: Tensor, users: Tensor | None) -> Tensor:
        session = mean_over_clicks(items, graphs)
        return session if users is None else session + users
