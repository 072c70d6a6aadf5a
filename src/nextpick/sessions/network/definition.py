"""The one definition of PIA-GNN (eq. 5-11 and 14-18), which imports no torch.

Training runs it on tensors, with `layers.TensorOperations`. Serving runs it once on placeholders, with
`tracing.Tracer`, which records it as a program for one compiled loop. So it may use only `Operations`, the
linear maps in the weights, and `+`, `-`, `*`, `@`, `chunk`, `sigmoid`, `tanh` and `relu`.
"""

from typing import Any, NamedTuple, Protocol, TypeAlias

from nextpick.sessions.settings import PIAGNNSettings

Rows: TypeAlias = Any  # a row for each node, or for each graph
Layer: TypeAlias = Any  # weights by name, as `piagnn.Network` lays them out
# Left unbounded, the interest term overfits.
_KEY_LENGTH, _VALUE_SHARE = 8.0, 0.25


class Operations(Protocol):
    """The steps that depend on the batch's graphs, or on whether this is training."""

    def dropout(self, rows: Rows) -> Rows: ...

    def embed(self, table: Any, feature: str) -> Rows:
        """The row for each node's `age`, `repeats` or `kinds`, or each graph's `sizes`; at most the last."""

    def for_nodes(self, per_graph: Rows) -> Rows:
        """Each node's copy of its graph's row."""

    def at_last_click(self, nodes: Rows) -> Rows:
        """In a set every item is as late as any other, so their mean stands in."""

    def gather_messages(self, messages: Rows) -> Rows:
        """[A_out m_out | A_in m_in] for `messages` = [m_out | m_in]."""

    def attend(self, queries: Rows, keys: Rows, values: Rows) -> Rows:
        """Scaled dot-product attention to a graph's nodes, from each of them or from one query a graph."""

    def with_length(self, rows: Rows, length: float) -> Rows: ...


class Reading(NamedTuple):
    """The parts of an `Intent`. Those that the settings leave out are None."""

    query: Rows
    keys: Rows | None
    values: Rows | None
    head: Rows | None  # for each node: a prior for its interest weight, and a bonus for clicking it again


def read(net: Layer, settings: PIAGNNSettings, ops: Operations, items: Rows, users: Rows | None) -> Reading:
    """`items` is each node's vector; `users` is each graph's offset from the anonymous vector, if any."""
    scale, user = settings.cosine_scale, None
    if settings.personalised:
        user = net.anonymous if users is None else users + net.anonymous
    nodes = ops.dropout(items)
    if scale:
        nodes = nodes * settings.dimensions**0.5
    if settings.click_features:
        nodes = nodes + ops.embed(net.age, "age") + ops.embed(net.repeats, "repeats")
    if settings.event_kinds:
        nodes = nodes + ops.embed(net.kinds, "kinds")

    for _ in range(settings.graph_steps):
        nodes = gated_graph(net.graph, ops, nodes, user)
    session = ops.at_last_click(nodes)
    query = net.fuse_local(session)  # eq. 18, here and in the next lines
    if settings.attention_layers:
        session = nodes
        for depth in range(settings.attention_layers):  # eq. 17
            is_last = depth == settings.attention_layers - 1
            session = _self_attention(net.attention[depth], ops, session, is_last, settings.shortcuts)
        query = query + net.fuse_global(session)
    if settings.shortcuts and user is not None:
        query = query + user

    keys = values = head = None
    if settings.click_features:
        context = net.head.session(session) + ops.embed(net.head.size, "sizes")
        head = net.head.out((net.head.node(nodes) + ops.for_nodes(context)).relu())
    if settings.interest:
        keys, values = net.interest_key(nodes), net.fuse_interest(nodes)
        if scale:
            keys, values = ops.with_length(keys, _KEY_LENGTH), ops.with_length(values, scale * _VALUE_SHARE)
    return Reading(ops.with_length(query, scale) if scale else query, keys, values, head)


def gated_graph(layer: Layer, ops: Operations, state: Rows, users: Rows | None) -> Rows:
    """The personalised gated graph layer of section 3.3."""
    messages = layer.item_message(state)
    if users is not None:
        messages = messages + ops.for_nodes(layer.user_message(users))
    gathered = ops.gather_messages(messages)  # eq. 5-7
    gates = layer.gates_from_messages(gathered) + layer.gates_from_state(state)
    update, reset = gates.sigmoid().chunk(2, dim=1)  # eq. 8-9
    proposal = (layer.proposal_from_messages(gathered) + layer.proposal_from_state(reset * state)).tanh()
    return state + update * (proposal - state)  # eq. 10-11


def _self_attention(layer: Layer, ops: Operations, nodes: Rows, last_only: bool, shortcut: bool) -> Rows:
    """Section 3.5: every node's new state, or with `last_only` just that of each graph's last click."""
    if last_only:
        # With one query a graph, the key and value maps move to the query's side, with fewer rows.
        askers = ops.at_last_click(nodes)
        mixed = layer.value(ops.attend(layer.query(askers) @ layer.key.weight, nodes, nodes))
    else:
        askers = nodes
        mixed = ops.attend(layer.query(nodes), layer.key(nodes), layer.value(nodes))  # eq. 14
    if shortcut:
        mixed = mixed + askers
    return mixed + ops.dropout(layer.outer(layer.inner(mixed).relu()))  # eq. 15
